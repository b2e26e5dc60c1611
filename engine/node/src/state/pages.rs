//! A list that never moves its items to grow.

use std::ops::{Index, IndexMut};

/// Allocators round larger pages up by as much as a third.
const PAGE_ITEMS: usize = 1 << 8;

/// A `Vec` that doubles needs its old and its new memory at once, which a large table cannot afford.
#[derive(Clone)]
pub struct Pages<T> {
    /// All but the last are full.
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Pages { pages: Vec::new(), len: 0 }
    }
}

impl<T> Pages<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.pages.get(index / PAGE_ITEMS)?.get(index % PAGE_ITEMS)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.pages.iter_mut().flatten()
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let page = self.len / PAGE_ITEMS;
        if page == self.pages.len() {
            // The first page starts small, since most tables are.
            self.pages.push(Vec::with_capacity(if page == 0 { 1 } else { PAGE_ITEMS }));
        }
        self.pages[page].push(item);
        self.len += 1;
    }

    /// Takes out an item, and puts the last one in its place.
    #[inline]
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let page = self.len / PAGE_ITEMS;
        // One empty page may stay, so that a list at the edge of a page doesn't allocate over and over.
        self.pages.truncate(page + 1);
        let last = self.pages[page].pop().expect("the last page in use has an item");
        if index == self.len { last } else { std::mem::replace(&mut self[index], last) }
    }

    /// Replaces each item in order by what `map` gives, if anything. Pages are freed as they empty.
    #[inline]
    pub fn retain_map(&mut self, mut map: impl FnMut(T) -> Option<T>) {
        let mut rest = self.pages.split_off(self.pages.len().min(1)).into_iter();
        let Some(first) = self.pages.first_mut() else { return };
        *first = std::mem::take(first).into_iter().filter_map(&mut map).collect();
        self.len = first.len();
        rest.by_ref().flatten().filter_map(map).for_each(|item| self.push(item));
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE_ITEMS][index % PAGE_ITEMS]
    }
}

impl<T> IndexMut<usize> for Pages<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / PAGE_ITEMS][index % PAGE_ITEMS]
    }
}
