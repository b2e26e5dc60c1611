//! Whole runs under a fake clock. Fleets of senders with right and wrong clocks write to the journals of a real
//! supervisor, through stops, kills and lost connections. `WEIR_SEEDS=1000` tries more, and a failure names its seed.

mod checks;
mod fleet;
mod pipeline;

use weir_core::event::{
    Micros,
    time::{MINUTE, SECOND},
};
use weir_node::{Delivery, Entry, Transcript};

use self::{
    fleet::{Fleet, Sent},
    pipeline::Design,
};
use super::*;
use crate::journal::{Look, Watch};

const BEGAN: Micros = 1_800_000_000 * SECOND;
const STEP: Micros = SECOND / 2;
const IDLE: Micros = SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Stop,
    Kill,
    /// Only this source loses its connection.
    Disconnect(usize),
}

struct World {
    random: fastrand::Rng,
    place: Place,
    design: Design,
    fleet: Fleet,
    run: Option<Supervisor>,
    /// By source.
    watches: Vec<Watch>,
    /// What is wrong, and until when.
    mishap: Option<(Mishap, Micros)>,
    now: Micros,
    /// What has gone wrong so far, for the message of a failure.
    story: Vec<String>,
}

impl World {
    fn new(seed: u64) -> World {
        let mut random = fastrand::Rng::with_seed(seed);
        let design = Design::random(&mut random);
        let fleet = Fleet::random(&mut random, &design);
        // Every entry of a journal is synced, which memory does at once.
        let place = Place(TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap());
        place.write("p.yaml", &design.text);
        let mut world = World {
            random,
            place,
            design,
            fleet,
            run: None,
            watches: Vec::new(),
            mishap: None,
            now: BEGAN,
            story: Vec::new(),
        };
        world.start();
        world
    }

    fn start(&mut self) {
        let mut options = self.place.options(if self.design.has_state { &["state", "record"] } else { &["record"] });
        options.run.threads = Some(self.random.usize(1..3));
        options.run.batch_size = Some([7, 100, 10_000][self.random.usize(..3)]);
        options.has_no_connectors = true;
        let run = self.run.insert(Supervisor::start(&self.place.pipeline(None), options).unwrap());
        self.watches.clear();
        for source in 0..self.design.sources {
            let (watch, entry) = Watch::start(Some(IDLE), self.now);
            run.append(source, entry);
            self.watches.push(watch);
        }
    }

    fn step(&mut self, may_fail: bool) {
        self.now += STEP;
        match self.mishap.take_if(|(_, until)| *until <= self.now) {
            Some((Mishap::Stop | Mishap::Kill, _)) => self.start(),
            None if self.mishap.is_none() && may_fail && self.random.u32(..120) == 0 => self.fail(),
            _ => {}
        }
        // No source is ahead of the clock for long, so this is the most that the others can claim.
        let others = Some(self.now).filter(|_| self.design.sources > 1 && self.now > BEGAN + 10 * SECOND);
        for source in 0..self.design.sources {
            let is_up =
                self.run.is_some() && self.mishap.is_none_or(|(mishap, _)| mishap != Mishap::Disconnect(source));
            let posts = self.fleet.posts(&mut self.random, source, self.now, is_up);
            let Some(run) = &mut self.run else { continue };
            let watch = &mut self.watches[source];
            watch.link(self.now, is_up).into_iter().for_each(|entry| run.append(source, entry));
            let has_heard = !posts.is_empty();
            for json_lines in posts {
                let delivery =
                    Delivery { records: Transcript { json_lines, ..Transcript::default() }, ..Delivery::default() };
                run.append(source, Entry::Records { arrived: self.now, delivery });
            }
            let look = Look {
                now: self.now,
                is_up,
                has_heard,
                is_held_back: false,
                goes_by_arrival: !self.design.is_timed,
                others,
            };
            watch.look(look).into_iter().for_each(|entry| run.append(source, entry));
        }
        if let Some(run) = self.run.as_mut().filter(|_| self.random.u32(..60) == 0) {
            run.catch_up(self.random.bool()).unwrap();
        }
    }

    fn fail(&mut self) {
        let disconnect = Mishap::Disconnect(self.random.usize(..self.design.sources));
        let mishap = if self.design.has_state {
            [Mishap::Stop, Mishap::Kill, disconnect][self.random.usize(..3)]
        } else {
            disconnect
        };
        let seconds = [1, 5, 25, 70, 200][self.random.usize(..5)];
        self.mishap = Some((mishap, self.now + seconds * SECOND));
        self.story.push(format!("{mishap:?} at {} s for {seconds} s", (self.now - BEGAN) / SECOND));
        match mishap {
            Mishap::Stop => self.run.take().unwrap().stop().unwrap(),
            Mishap::Kill => self.run = None,
            Mishap::Disconnect(_) => {}
        }
    }

    /// With state the input ends. Without, the run is stopped, which must lose nothing either.
    fn live_through(&mut self) -> crate::Report {
        let learnt_at = BEGAN + self.fleet.time_to_learn();
        while self.now < learnt_at + 4 * MINUTE || self.mishap.is_some() {
            self.step(self.now > learnt_at);
        }
        // Senders return, and a sender that has died is missed.
        for _ in 0..(2 * self.fleet.time_to_learn() / 3 + 2 * MINUTE) / STEP {
            self.step(false);
        }
        let mut run = self.run.take().unwrap();
        if self.design.has_state {
            (0..self.design.sources).for_each(|source| run.append(source, Entry::End));
            while run.advance().unwrap() == Status::Running {}
        } else {
            run.catch_up(false).unwrap();
            run.stop().unwrap();
        }
        run.report()
    }
}

#[test]
fn fleets_with_wrong_clocks_lose_nothing_through_stops_kills_and_reconnects() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("WEIR_TEST_SEED").unwrap_or(0);
    let mut sound = 0;
    let mut counted = 0;
    let mut faults = Vec::new();
    for seed in first..first + number("WEIR_SEEDS").unwrap_or(12) {
        let mut world = World::new(seed);
        let report = world.live_through();
        match checks::all(&world, &report) {
            Ok((of_seed, in_own_window)) => (sound, counted) = (sound + of_seed, counted + in_own_window),
            Err(fault) => {
                let senders = world.fleet.senders.iter().map(ToString::to_string);
                let story: Vec<String> = senders.chain(world.story).collect();
                faults.push(format!("seed {seed}: {fault}\n  {}\n{}", story.join("\n  "), world.design.text));
            }
        }
    }
    assert!(faults.is_empty(), "{} seeds fail\n{}", faults.len(), faults.join("\n"));
    println!("{counted} of {sound} events from sound clocks were counted in their own window");
    assert!(counted as f64 >= sound as f64 * 0.999);
}
