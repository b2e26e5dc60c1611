//! A list that never moves its items to grow.

use std::ops::{Index, IndexMut};

use weir_core::pool::prefetch;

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

    /// The item is made once there is room for it, so that it can be made where it will lie.
    #[inline(always)]
    pub fn push_with(&mut self, make: impl FnOnce() -> T) -> &mut T {
        let number = self.len / PAGE_ITEMS;
        if self.pages.get(number).is_none_or(|page| page.len() == page.capacity()) {
            self.make_room(number);
        }
        self.len += 1;
        let page = &mut self.pages[number];
        assert!(page.len() < page.capacity());
        prefetch_spare(page);
        page.push_mut(make())
    }

    #[cold]
    fn make_room(&mut self, page: usize) {
        if page == self.pages.len() {
            // The first page starts small, since most tables are.
            self.pages.push(Vec::with_capacity(if page == 0 { 1 } else { PAGE_ITEMS }));
        }
        self.pages[page].reserve(1);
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

    /// Shows `read` each item in order. Pages are freed as they have been read.
    #[inline]
    pub fn read_and_clear(&mut self, mut read: impl FnMut(&T)) {
        let rest = self.pages.split_off(self.pages.len().min(1));
        self.len = 0;
        for first in &mut self.pages {
            first.iter().for_each(&mut read);
            first.clear();
        }
        rest.into_iter().for_each(|page| page.iter().for_each(&mut read));
    }

    /// Replaces each item in order by what `map` gives, if anything. Pages are freed as they empty.
    #[inline]
    pub fn retain_map(&mut self, mut map: impl FnMut(T) -> Option<T>) {
        let mut rest = self.pages.split_off(self.pages.len().min(1)).into_iter();
        let Some(first) = self.pages.first_mut() else { return };
        *first = std::mem::take(first).into_iter().filter_map(&mut map).collect();
        self.len = first.len();
        rest.by_ref().flatten().filter_map(map).for_each(|item| _ = self.push_with(|| item));
    }
}

/// Has the processor fetch the place of an item that will soon come.
#[inline(always)]
fn prefetch_spare<T>(page: &mut Vec<T>) {
    const ITEMS_AHEAD: usize = 12;
    page.spare_capacity_mut().get(ITEMS_AHEAD).into_iter().for_each(prefetch);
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
