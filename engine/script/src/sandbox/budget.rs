//! Counts the steps and the memory that a call takes.

use std::{cell::Cell, ptr::null_mut, rc::Rc};

use rquickjs::allocator::{Allocator, RustAllocator};

/// The interpreter asks whether to go on after this many calls and jumps.
pub const STEPS_PER_TICK: u64 = 10_000;
/// A call that is out of memory may take this much more, to make the error that says where it was.
const GRACE_BYTES: usize = 256 << 10;
/// A loop around a costly built-in function takes few steps. So a call may fill its memory only this many times over.
const MOST_REFILLS: usize = 32;

/// What one call may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub steps: u64,
    pub bytes: usize,
}

impl Limits {
    pub const USUAL: Limits = Limits { steps: 10_000_000, bytes: 64_000_000 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Memory,
}

#[derive(Default)]
pub struct Budget {
    ticks_left: Cell<u64>,
    held: Cell<usize>,
    most_held: Cell<usize>,
    /// How much more may be allocated, however much is freed meanwhile.
    allocations_left: Cell<usize>,
    pub exceeded: Cell<Option<Limit>>,
}

impl Budget {
    /// Begins a call in a new interpreter, where every count comes out the same each time.
    pub fn allow(&self, limits: Limits) {
        self.set(limits.steps / STEPS_PER_TICK, limits.bytes, limits.bytes.saturating_mul(MOST_REFILLS));
    }

    /// Begins a call in an interpreter that has run others. Its counts are then a little off, so it gets only as much
    /// as is sure to be within the limits in a new one.
    pub fn allow_for_certain(&self, limits: Limits) {
        self.set(limits.steps / STEPS_PER_TICK / 4, limits.bytes, limits.bytes / 2);
    }

    fn set(&self, ticks: u64, bytes: usize, allocations: usize) {
        self.ticks_left.set(ticks);
        self.most_held.set(self.held.get().saturating_add(bytes));
        self.allocations_left.set(allocations);
        self.exceeded.set(None);
    }

    pub fn held(&self) -> usize {
        self.held.get()
    }

    fn exceed(&self, limit: Limit) {
        self.exceeded.set(self.exceeded.get().or(Some(limit)));
    }

    /// Counts a tick, and says whether the call must stop.
    pub fn tick(&self) -> bool {
        match self.ticks_left.get().checked_sub(1) {
            Some(left) => self.ticks_left.set(left),
            None => self.exceed(Limit::Steps),
        }
        self.exceeded.get().is_some()
    }

    /// Whether so many more bytes may be taken.
    #[inline]
    fn grants(&self, bytes: usize) -> bool {
        match self.allocations_left.get().checked_sub(bytes) {
            Some(left) => self.allocations_left.set(left),
            None => self.exceed(if bytes > self.most_held.get() { Limit::Memory } else { Limit::Steps }),
        }
        let fits = self.held.get().saturating_add(bytes) <= self.most_held.get();
        if !fits && self.exceeded.replace(Some(Limit::Memory)) != Some(Limit::Memory) {
            self.most_held.set(self.most_held.get().saturating_add(GRACE_BYTES));
        }
        fits
    }
}

/// Rust's allocator, held to a budget. QuickJS has a limit of its own, but a script could catch that error and go on.
pub struct Metered(pub Rc<Budget>);

#[allow(unsafe_code, reason = "an allocator's interface is unsafe")]
impl Metered {
    /// Counts a block that `RustAllocator` has just given, unless it is null.
    fn count(&self, block: *mut u8) -> *mut u8 {
        if !block.is_null() {
            // SAFETY: the block has just come from `RustAllocator`.
            self.0.held.set(self.0.held.get() + unsafe { RustAllocator::usable_size(block) });
        }
        block
    }
}

#[allow(unsafe_code, reason = "an allocator's interface is unsafe")]
// SAFETY: every block comes from `RustAllocator` and goes back to it unchanged, and a refusal is a null pointer.
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        if self.0.grants(size) { self.count(RustAllocator.alloc(size)) } else { null_mut() }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        if self.0.grants(count.saturating_mul(size)) {
            self.count(RustAllocator.calloc(count, size))
        } else {
            null_mut()
        }
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller passes a block that this allocator gave.
        unsafe {
            self.0.held.set(self.0.held.get() - RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: the caller passes a block that this allocator gave.
        let before = unsafe { RustAllocator::usable_size(block) };
        if !self.0.grants(size.saturating_sub(before)) {
            return null_mut();
        }
        // SAFETY: as above.
        let moved = self.count(unsafe { RustAllocator.realloc(block, size) });
        self.0.held.set(self.0.held.get() - if moved.is_null() { 0 } else { before });
        moved
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller passes a block that this allocator gave.
        unsafe { RustAllocator::usable_size(block) }
    }
}
