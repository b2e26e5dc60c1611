//! Keeps the processor from waiting for memory.

use std::collections::VecDeque;

/// Asks for memory that will soon be read. It changes no result, and does nothing on other processors than x86-64.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_address(std::ptr::from_ref(value));
}

/// Like [`prefetch`], for as many bytes as a `T` has. The address may be any.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch_address<T>(address: *const T) {
    const LINE_BYTES: usize = 64;
    let start = address.cast::<i8>();
    let size = size_of::<T>();
    // The value may begin anywhere in a cache line that its alignment allows.
    let lines = (size + LINE_BYTES.saturating_sub(align_of::<T>())).div_ceil(LINE_BYTES);
    for line in 0..lines {
        let offset = (line * LINE_BYTES).min(size.saturating_sub(1));
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing that the program can see.
        unsafe {
            std::arch::x86_64::_mm_prefetch(start.wrapping_add(offset), std::arch::x86_64::_MM_HINT_T0);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = (start, offset);
    }
}

/// Prefetches an item, or the last one if there is none at `index`, so that the caller needn't branch on that.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], index: usize) {
    if let Some(last) = items.len().checked_sub(1) {
        prefetch(&items[index.min(last)]);
    }
}

/// Makes an item where it is to stay. A plain push makes it aside in case the queue must grow, and copying what has
/// only just been written stalls the processor.
#[inline(always)]
pub fn push_in_place<T>(queue: &mut VecDeque<T>, make: impl FnOnce() -> T) -> &mut T {
    #[cold]
    #[inline(never)]
    fn push_and_grow<T>(queue: &mut VecDeque<T>, make: impl FnOnce() -> T) -> &mut T {
        queue.push_back_mut(make())
    }
    if queue.len() == queue.capacity() { push_and_grow(queue, make) } else { queue.push_back_mut(make()) }
}
