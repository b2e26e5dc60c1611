//! Keeps the process within its memory, by telling stateful nodes when to move their state to disk.
//!
//! Nothing can tell how much memory a value holds behind its pointers, so the system is asked how much the process has.
//! That figure doesn't fall when an allocator keeps freed memory for later. So the first time that it gets too high,
//! the number of decoded rows becomes the measure. That number is lowered whenever the process reaches a new height.

use std::{
    path::PathBuf,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};
use weir_core::pool::lock;
use weir_node::state::Spill;

/// State goes to disk at this percentage of the limit, as moving it takes memory too.
const EVICTION_PERCENT: u64 = 72;
/// Growth by this percentage of the limit counts as a new height.
const GROWTH_PERCENT: u64 = 3;
/// Fewer decoded rows than this would save little memory, and cost much time.
const FEWEST_ROWS: u64 = 1 << 12;
/// With a lower limit, all state goes to disk after every step.
const LEAST_BYTES: u64 = 1 << 20;
/// No state grows faster than this, which says how soon memory must be measured again.
const FASTEST_GROWTH_BYTES_PER_SECOND: f64 = 4e9;
const MEASURING_INTERVALS: std::ops::RangeInclusive<f64> = 0.004..=0.25;

/// Three quarters of the machine's memory, or of the container's.
static DEFAULT_LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let of_own_group = with_own_process(&mut system, |process| process.cgroup_limits());
    let limits = of_own_group.into_iter().chain(system.cgroup_limits()).map(|limits| limits.total_memory);
    limits.chain([system.total_memory()]).filter(|bytes| *bytes > 0).min().map_or(u64::MAX, |bytes| bytes / 4 * 3)
});

fn with_own_process<T>(system: &mut System, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let own = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_memory);
    read(system.process(own)?)
}

pub struct MemoryLimit {
    /// `None` for the default.
    bytes: Option<u64>,
    pub spill: Arc<Spill>,
    /// How often the nodes have been told to move their state.
    round: AtomicU64,
    decoded_rows: AtomicU64,
    most_rows: AtomicU64,
    nodes_evicting: AtomicUsize,
    is_exceeded: AtomicBool,
    gauge: Mutex<Gauge>,
}

struct Gauge {
    /// It is opened at the first measurement.
    system: Option<System>,
    due: Instant,
    /// The memory that the process had after the last eviction, or less if it has had less since.
    settled_bytes: u64,
}

impl Gauge {
    fn resident_bytes(&mut self) -> u64 {
        self.system = self.system.take().or_else(|| System::new().ok());
        self.system.as_mut().and_then(|system| with_own_process(system, |process| Some(process.memory()))).unwrap_or(0)
    }
}

impl MemoryLimit {
    /// State that doesn't fit goes to nameless files in `folder`.
    pub fn new(bytes: Option<u64>, folder: PathBuf) -> Arc<MemoryLimit> {
        // A short run never measures at all.
        let due = Instant::now() + if bytes.is_some() { Duration::ZERO } else { Duration::from_millis(50) };
        Arc::new(MemoryLimit {
            bytes,
            spill: Spill::new(folder),
            round: AtomicU64::new(0),
            decoded_rows: AtomicU64::new(0),
            most_rows: AtomicU64::new(u64::MAX),
            nodes_evicting: AtomicUsize::new(0),
            is_exceeded: AtomicBool::new(false),
            gauge: Mutex::new(Gauge { system: None, due, settled_bytes: 0 }),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.unwrap_or_else(|| *DEFAULT_LIMIT)
    }

    /// A node that has seen an earlier round must move its state to disk.
    pub fn round(&self) -> u64 {
        self.round.load(Relaxed)
    }

    /// Whether the process has been above the limit even with all state that can go to disk there.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded.load(Relaxed)
    }

    /// Notes that a node's decoded rows have gone from one number to another, and begins a round if memory is short.
    pub fn note_rows(&self, before: u64, now: u64) {
        let change = now.wrapping_sub(before);
        let rows = self.decoded_rows.fetch_add(change, Relaxed).wrapping_add(change);
        let Ok(mut gauge) = self.gauge.try_lock() else { return };
        if self.nodes_evicting.load(Relaxed) == 0 && self.is_short(&mut gauge, rows) {
            self.round.fetch_add(1, Relaxed);
        }
    }

    fn is_short(&self, gauge: &mut Gauge, rows: u64) -> bool {
        // No process can come near a limit this low, so there is nothing to measure.
        if self.bytes.is_some_and(|bytes| bytes < LEAST_BYTES) {
            return rows > 0;
        }
        let most_rows = self.most_rows.load(Relaxed);
        if rows <= most_rows && Instant::now() < gauge.due {
            return false;
        }
        let percent = self.bytes() / 100;
        let resident = gauge.resident_bytes();
        gauge.settled_bytes = gauge.settled_bytes.min(resident);
        let too_high = (percent * EVICTION_PERCENT).max(gauge.settled_bytes + percent * GROWTH_PERCENT);
        let seconds = too_high.saturating_sub(resident) as f64 / FASTEST_GROWTH_BYTES_PER_SECOND;
        let (shortest, longest) = MEASURING_INTERVALS.into_inner();
        gauge.due = Instant::now() + Duration::from_secs_f64(seconds.clamp(shortest, longest));
        if resident >= too_high {
            let base = if most_rows == u64::MAX { rows } else { most_rows };
            self.most_rows.store((base / 5 * 4).max(FEWEST_ROWS), Relaxed);
            gauge.settled_bytes = resident;
            return true;
        }
        // What took the memory may have been something else, and be gone.
        let has_room = resident < too_high / 4 * 3;
        if rows > most_rows && has_room {
            self.most_rows.store(rows + rows / 8, Relaxed);
        }
        rows > most_rows && !has_room
    }

    /// Runs a node's eviction. No round begins meanwhile, as the memory that it needs will be free again.
    pub fn evicting<T>(&self, evict: impl FnOnce() -> T) -> T {
        self.nodes_evicting.fetch_add(1, Relaxed);
        let result = evict();
        let mut gauge = lock(&self.gauge);
        gauge.settled_bytes = gauge.resident_bytes();
        if gauge.settled_bytes > self.bytes() && self.round() > 2 {
            self.is_exceeded.store(true, Relaxed);
        }
        self.nodes_evicting.fetch_sub(1, Relaxed);
        result
    }
}
