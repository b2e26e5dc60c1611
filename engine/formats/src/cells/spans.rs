//! Where the cells of a chunk lie in its text.

/// A range of bytes in the chunk's text. Offsets beyond the text's length refer to text that had to be unescaped.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const EMPTY: Span = Span { start: 0, end: 0 };
}

/// A list of spans. While each begins one byte after the last has ended, as unquoted cells do, it keeps only their ends.
pub(super) struct Spans {
    /// Span `n` lies between two neighbours here, the first of which is at `n` times [`Spans::step`].
    bounds: Vec<u32>,
    /// 1 while the spans share their bounds, and then 2.
    step: usize,
}

/// The bound before the first byte.
const BEFORE_START: u32 = u32::MAX;

impl Spans {
    pub fn with_capacity(spans: usize) -> Spans {
        let mut bounds = Vec::with_capacity(spans + 1);
        bounds.push(BEFORE_START);
        Spans { bounds, step: 1 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        if self.step == 1 { self.bounds.len() - 1 } else { self.bounds.len() / 2 }
    }

    pub fn bytes(&self) -> usize {
        self.bounds.capacity() * size_of::<u32>()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Span {
        let bounds = &self.bounds[index * self.step..][..2];
        Span { start: bounds[0].wrapping_add(1), end: bounds[1] }
    }

    #[inline(always)]
    pub fn push(&mut self, span: Span) {
        let before = span.start.wrapping_sub(1);
        if self.step == 2 || self.bounds.last() != Some(&before) {
            self.separate();
            self.bounds.push(before);
        }
        self.bounds.push(span.end);
    }

    /// Adds a span for each bit of `ends`, whose words stand for the bytes from `base` on. All the spans so far must
    /// have been added in this way.
    #[inline(always)]
    pub fn push_ends(&mut self, base: usize, ends: &[u64]) {
        // The processor cannot predict how many a word has, so this many are written at once, and then written over.
        const GROUP: usize = 12;
        let first = self.bounds.len();
        let added: usize = ends.iter().map(|word| word.count_ones() as usize).sum();
        self.bounds.resize(first + added + GROUP, 0);
        let room = &mut self.bounds[first..];
        let mut filled = 0;
        for (base, mut word) in (base as u32..).step_by(u64::BITS as usize).zip(ends.iter().copied()) {
            let mut at = filled;
            filled += word.count_ones() as usize;
            loop {
                for bound in &mut room[at..at + GROUP] {
                    *bound = base + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                at += GROUP;
                if word == 0 {
                    break;
                }
            }
        }
        self.bounds.truncate(first + added);
    }

    /// Gives each span bounds of its own.
    #[inline(always)]
    fn separate(&mut self) {
        #[inline(never)]
        fn copy_bounds(spans: &mut Spans) {
            spans.change_all(|span| span);
        }
        if self.step == 1 {
            copy_bounds(self);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.bounds.truncate(if self.step == 1 { len + 1 } else { 2 * len });
    }

    #[inline]
    pub fn change_all(&mut self, mut change: impl FnMut(Span) -> Span) {
        let mut changed = |before: u32, end: u32| {
            let span = change(Span { start: before.wrapping_add(1), end });
            [span.start.wrapping_sub(1), span.end]
        };
        if std::mem::replace(&mut self.step, 2) == 1 {
            let mut pairs = Vec::with_capacity(self.bounds.capacity());
            pairs.extend(self.bounds.array_windows().map(|[before, end]| changed(*before, *end)));
            self.bounds = pairs.into_flattened();
        } else {
            self.bounds.as_chunks_mut().0.iter_mut().for_each(|pair @ &mut [before, end]| *pair = changed(before, end));
        }
    }

    /// Gives one span other bounds.
    #[inline]
    pub fn set(&mut self, index: usize, span: Span) {
        self.separate();
        self.bounds[2 * index..][..2].copy_from_slice(&[span.start.wrapping_sub(1), span.end]);
    }
}
