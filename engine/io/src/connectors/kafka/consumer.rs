//! Reads a topic's partitions from the offsets that the journal has.
//!
//! They are assigned, not subscribed to: a pipeline needs the whole stream, and only its journal knows what it has.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    message::BorrowedMessage,
};
use weir_node::{Delivery, LinkError};

use super::{
    Cluster, Reader, Start,
    bookmark::{Bookmark, Gap},
    client::{ANSWER_TIME, ClientCallbacks, partitions_of},
    partitions::Partitions,
    record,
    topics::Topics,
};
use crate::connectors::{
    net::{TURN, unless_stopped},
    receiving::{DELIVERY_BYTES, Gathered, Reception},
};

const BETWEEN_SURVEYS: Duration = Duration::from_secs(30);
/// While no record comes, a survey delays none, and it is what finds that the topic or a leader has gone.
const BETWEEN_QUIET_SURVEYS: Duration = Duration::from_secs(5);
const BETWEEN_COMMITS: Duration = Duration::from_secs(1);
const BETWEEN_MEASURES: Duration = Duration::from_millis(500);
/// The most that is taken from the client before it is delivered.
const TURN_BYTES: usize = 4 << 20;

type Offsets = BTreeMap<i32, i64>;

/// One of a source's topics, which has a consumer of its own.
pub struct Topic<'a> {
    pub cluster: &'a Cluster,
    pub reader: &'a Reader,
    pub all: &'a Topics,
}

impl Topic<'_> {
    pub fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        loop {
            let consumer = self.consumer(&self.config(to))?;
            let mut reading = Reading {
                plan: self,
                to,
                consumer,
                partitions: Partitions::default(),
                awaited: None,
                committed: Offsets::new(),
                measured: Instant::now(),
                heard: None,
                said: None,
                must_restart: false,
            };
            let result = reading.run();
            reading.commit();
            close(reading.consumer);
            result?;
        }
    }

    fn config(&self, to: &Reception<'_>) -> ClientConfig {
        // librdkafka assigns partitions only to a consumer that names a group, though it never joins that.
        let own_group = format!("weir-{}", to.inlet.stream_id());
        self.cluster.config(&[
            ("group.id", self.reader.group.as_ref().unwrap_or(&own_group)),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            // Starting again then says what is missing.
            ("auto.offset.reset", "error"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "16384"),
        ])
    }

    fn consumer(&self, config: &ClientConfig) -> Result<Arc<BaseConsumer<ClientCallbacks>>, LinkError> {
        config
            .create_with_context(ClientCallbacks::default())
            .map(Arc::new)
            .map_err(|error| self.cluster.unusable(error))
    }
}

/// Closing waits for the last commit, and so for a broker that may be gone.
fn close(consumer: Arc<BaseConsumer<ClientCallbacks>>) {
    _ = unless_stopped(|| true, move || drop(consumer));
}

struct Reading<'a> {
    plan: &'a Topic<'a>,
    to: &'a Reception<'a>,
    consumer: Arc<BaseConsumer<ClientCallbacks>>,
    partitions: Partitions,
    awaited: Option<Vec<i32>>,
    committed: Offsets,
    measured: Instant,
    /// When a fetch last gave a record or the end of a partition.
    heard: Option<Instant>,
    /// What the link was last told: the partition that has stalled, or that none has.
    said: Option<Option<i32>>,
    must_restart: bool,
}

impl Reading<'_> {
    /// Returns `Ok` when a partition has to be read from another place.
    fn run(&mut self) -> Result<(), LinkError> {
        self.survey()?;
        let mut surveyed = Instant::now();
        let mut committed = Instant::now();
        while !self.must_restart {
            self.to.check_open()?;
            self.plan.all.check_running()?;
            self.await_those_behind()?;
            if self.plan.all.have_begun() {
                self.take_turn()?;
            } else {
                self.to.inlet.pause(TURN / 10)?;
            }
            if committed.elapsed() > BETWEEN_COMMITS {
                committed = Instant::now();
                self.commit();
            }
            if surveyed.elapsed() > if self.is_quiet() { BETWEEN_QUIET_SURVEYS } else { BETWEEN_SURVEYS } {
                surveyed = Instant::now();
                self.survey()?;
                self.measure()?;
            }
        }
        Ok(())
    }

    fn is_quiet(&self) -> bool {
        self.heard.is_none_or(|heard| heard.elapsed() > BETWEEN_QUIET_SURVEYS)
    }

    /// A cluster may describe a topic and yet not let it be read, so only a fetch shows that the source works.
    fn tell_link(&mut self) {
        let stalled = self.is_quiet().then(|| self.partitions.stalled()).flatten();
        let is_answered = self.heard.is_some() || self.partitions.0.values().all(|partition| partition.is_at_end);
        if (is_answered || stalled.is_some()) && self.said.replace(stalled) != Some(stalled) {
            let shown = &self.plan.cluster.shown;
            match stalled {
                Some(id) => self.to.down(format!("partition {id} of {shown} does not answer fetches")),
                None => self.to.up(format!("reading {shown}")),
            }
        }
    }

    fn lane(&self, partition: i32) -> String {
        format!("{}/{partition}", self.plan.cluster.topic)
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        offsets
            .into_iter()
            .for_each(|(id, offset)| _ = list.add_partition_offset(&self.plan.cluster.topic, id, offset));
        list
    }

    fn failure(&self, error: KafkaError) -> LinkError {
        match self.plan.cluster.failure(&error, self.consumer.context()) {
            // Like the topic itself, the right to read it may come while the run waits.
            LinkError::Fatal(why) if error.rdkafka_error_code() == Some(Code::TopicAuthorizationFailed) => {
                LinkError::Broken(why)
            }
            other => other,
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&BaseConsumer<ClientCallbacks>) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T, LinkError> {
        // The reasons for failures wait in the queue. A poll that only takes a line of the log gives `None` too.
        let read_news = || (0..200).for_each(|_| drop(self.consumer.poll(Duration::ZERO)));
        let is_hopeless = || {
            // Once partitions are assigned, polling here would drop their records.
            self.partitions.0.is_empty() && {
                read_news();
                self.consumer.context().has_failed_handshake()
            }
        };
        let consumer = self.consumer.clone();
        let answer = unless_stopped(
            || self.to.inlet.is_closed() || self.plan.all.check_running().is_err() || is_hopeless(),
            move || question(&consumer),
        );
        self.to.check_open()?;
        let answer = match answer {
            Err(LinkError::Closed) => Err(KafkaError::Canceled),
            other => other?,
        };
        answer.map_err(|error| {
            // Records that are dropped now are read again.
            read_news();
            self.failure(error)
        })
    }

    /// The end of a partition with its open transactions, which this consumer's own questions leave out.
    fn written_end(&self, id: i32) -> Result<i64, LinkError> {
        let other = self.plan.consumer(self.plan.config(self.to).set("isolation.level", "read_uncommitted"))?;
        let list = self.list([(id, Offset::End)]);
        let ends = self.ask(move |_| offsets_in(&other.offsets_for_times(list, ANSWER_TIME)?))?;
        ends.get(&id).copied().ok_or_else(|| self.failure(KafkaError::OffsetFetch(Code::OffsetNotAvailable)))
    }

    fn edges(&self, ids: &[i32], edge: Offset) -> Result<Offsets, LinkError> {
        let list = self.list(ids.iter().map(|id| (*id, edge)));
        self.ask(move |consumer| offsets_in(&consumer.offsets_for_times(list, ANSWER_TIME)?))
    }

    /// Starts on the partitions that are not being read yet.
    fn survey(&mut self) -> Result<(), LinkError> {
        let topic = self.plan.cluster.topic.clone();
        let mut ids = self.ask(move |consumer| partitions_of(&topic, consumer.client()))?;
        ids.retain(|id| !self.partitions.0.contains_key(id));
        if ids.is_empty() {
            return Ok(());
        }
        let firsts = self.edges(&ids, Offset::Beginning)?;
        let ends = self.edges(&ids, Offset::End)?;
        let list = self.list(ids.iter().map(|id| (*id, Offset::Invalid)));
        let of_group = match self.plan.reader.group {
            Some(_) => self.ask(move |consumer| offsets_in(&consumer.committed_offsets(list, ANSWER_TIME)?))?,
            None => Offsets::new(),
        };
        let cursors = self.to.inlet.cursors();
        // All of a partition that is added later is new. The marker is set once each of the first has its cursor.
        let marker = &self.plan.cluster.topic;
        let skips_old = self.plan.reader.start == Start::Latest && !cursors.contains_key(marker);
        let mut starts = Vec::new();
        for id in ids {
            let lane = self.lane(id);
            let edges = firsts.get(&id).copied().zip(ends.get(&id).copied());
            let (first, end) = edges.ok_or_else(|| self.failure(KafkaError::OffsetFetch(Code::OffsetNotAvailable)))?;
            let saved = cursors.get(&lane).and_then(|cursor| Bookmark::parse(cursor));
            let fresh = || Bookmark::at(of_group.get(&id).copied().unwrap_or(if skips_old { end } else { first }));
            let wanted = saved.clone().unwrap_or_else(fresh);
            let next = wanted.next;
            let (bookmark, gap) = wanted.placed(first, end, || self.written_end(id))?;
            match gap {
                Some(Gap::Deleted(last)) => {
                    self.to.warn(format!("offsets {next} to {last} of {lane} were deleted before they were read"));
                }
                Some(Gap::Shorter(end)) => {
                    self.to.warn(format!("{lane} ends at offset {end}, before {next}, so it is read from its start"));
                }
                None => {}
            }
            if saved.as_ref() != Some(&bookmark) {
                self.to.set_cursor(&lane, bookmark.to_string())?;
            }
            starts.push((id, Offset::Offset(bookmark.fetch_from(first))));
            self.partitions.add(id, bookmark, first, end);
        }
        if skips_old {
            self.to.set_cursor(marker, "begun")?;
        }
        self.consumer.incremental_assign(&self.list(starts)).map_err(|error| self.failure(error))
    }

    fn await_those_behind(&mut self) -> Result<(), LinkError> {
        let behind = Some(self.partitions.behind())
            .filter(|_| self.partitions.0.len() > 1 || self.plan.all.are_several())
            .unwrap_or_default();
        if self.awaited.as_ref() != Some(&behind) {
            self.plan.all.await_lanes(
                &self.plan.cluster.topic,
                behind.iter().map(|id| self.lane(*id)).collect(),
                self.to,
            )?;
            self.awaited = Some(behind);
        }
        Ok(())
    }

    /// Delivers what has arrived.
    fn take_turn(&mut self) -> Result<(), LinkError> {
        let consumer = self.consumer.clone();
        let mut messages = Vec::new();
        let mut bytes = 0;
        let mut at_end = false;
        let mut may_have_fallen_behind = false;
        while bytes < TURN_BYTES
            && let Some(polled) = consumer.poll(if bytes == 0 { TURN } else { Duration::ZERO })
        {
            bytes += 100;
            match polled {
                Ok(message) => {
                    self.note_fetch(message.partition(), false);
                    bytes += messages.push_mut(message).payload_len();
                }
                Err(KafkaError::PartitionEOF(id)) => {
                    self.note_fetch(id, true);
                    at_end = true;
                }
                // librdkafka looks for a coordinator even for a group that is never joined, and fetches without one.
                Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))
                    if self.plan.reader.group.is_none() => {}
                // One broker of several is gone, and librdkafka finds the partitions' new leaders.
                Err(KafkaError::MessageConsumption(
                    Code::BrokerTransportFailure | Code::Resolve | Code::OperationTimedOut,
                )) => {
                    may_have_fallen_behind = true;
                }
                Err(error) => return Err(self.failure(error)),
            }
        }
        if at_end || !messages.is_empty() {
            self.heard = Some(Instant::now());
        }
        self.tell_link();
        may_have_fallen_behind |= bytes >= DELIVERY_BYTES;
        if may_have_fallen_behind && self.measured.elapsed() > BETWEEN_MEASURES {
            self.measure()?;
        }
        let began = Instant::now();
        self.deliver(&messages)?;
        self.partitions.excuse(began.elapsed());
        // A transaction's markers take offsets and give no record.
        let positions = (at_end && !self.must_restart).then(|| offsets_in(&consumer.position().ok()?).ok()).flatten();
        positions.into_iter().flatten().for_each(|(id, position)| self.partitions.advance(id, position));
        Ok(())
    }

    fn note_fetch(&mut self, id: i32, is_at_end: bool) {
        self.partitions.0.get_mut(&id).into_iter().for_each(|partition| partition.is_at_end = is_at_end);
    }

    /// Finds out which partitions have more to come.
    fn measure(&mut self) -> Result<(), LinkError> {
        let ids: Vec<i32> = self.partitions.0.keys().copied().collect();
        self.edges(&ids, Offset::End)?.into_iter().for_each(|(id, end)| self.partitions.set_end(id, end));
        self.measured = Instant::now();
        self.await_those_behind()
    }

    fn deliver(&mut self, messages: &[BorrowedMessage<'_>]) -> Result<(), LinkError> {
        let mut by_partition = BTreeMap::<_, Vec<_>>::new();
        messages.iter().for_each(|message| by_partition.entry(message.partition()).or_default().push(message));
        let mut deliveries = Vec::new();
        let mut nexts = Vec::new();
        for (id, messages) in by_partition {
            nexts.extend(self.gather(id, &messages, &mut deliveries)?.map(|next| (id, next)));
        }
        self.to.inlet.deliver_together(deliveries)?;
        nexts.into_iter().for_each(|(id, next)| self.partitions.advance(id, next));
        Ok(())
    }

    /// Adds one partition's records to `deliveries`, and gives the offset that comes after them.
    fn gather(
        &mut self,
        id: i32,
        messages: &[&BorrowedMessage<'_>],
        deliveries: &mut Vec<Delivery>,
    ) -> Result<Option<i64>, LinkError> {
        let to = self.to;
        let lane = self.lane(id);
        let Some(partition) = self.partitions.0.get_mut(&id) else { return Ok(None) };
        let mut gathered = Gathered::default();
        let mut close = |gathered: &mut Gathered, bookmark: &Bookmark| {
            let records = std::mem::take(&mut gathered.0.records);
            deliveries.push(Delivery { records, lane: lane.clone(), cursor: Some(bookmark.to_string().into()) });
            // Packed records may grow to any size, so they don't all wait for the end of the turn.
            if deliveries.iter().map(|delivery| delivery.records.json_lines.len()).sum::<usize>() < TURN_BYTES {
                return Ok(());
            }
            to.inlet.deliver_together(std::mem::take(deliveries))
        };
        for message in messages {
            let hash = record::hash_of(message);
            if partition.resumed.is_refuted_by(message.offset(), hash) {
                to.warn(format!(
                    "{lane} has been made again or rewritten since it was read, so it is read from its start"
                ));
                self.must_restart = true;
                return close(&mut Gathered::default(), &Bookmark::at(partition.first)).map(|()| None);
            }
            if message.offset() >= partition.resumed.next {
                let records = record::transcribe(message, self.plan.reader, to);
                // Each delivery needs its cursor, so `add` is never left to make one.
                if !gathered.can_take(&records) {
                    close(&mut gathered, &partition.bookmark)?;
                }
                gathered.add(records, to)?;
            }
            partition.bookmark.note(message.offset(), hash);
        }
        close(&mut gathered, &partition.bookmark).map(|()| Some(partition.bookmark.next))
    }

    /// Lets others see how far the group has come. Nothing here rests on it.
    fn commit(&mut self) {
        let offsets: Offsets = self.partitions.0.iter().map(|(id, partition)| (*id, partition.next)).collect();
        let may_commit = self.plan.reader.group.is_some() && !self.to.inlet.is_guest() && !self.must_restart;
        if may_commit && offsets != self.committed {
            let list = self.list(offsets.iter().map(|(id, next)| (*id, Offset::Offset(*next))));
            _ = self.consumer.commit(&list, CommitMode::Async);
            self.committed = offsets;
        }
    }
}

/// Leaves out the partitions that have none.
fn offsets_in(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}
