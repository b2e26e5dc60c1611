//! Keeps a session's subscriptions in line with the settings, and takes its messages.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use indexmap::IndexSet;
use rumqttc::{
    Packet, PubAck, PubComp, PubRec, Publish, QoS, SubAck, Subscribe, SubscribeFilter, SubscribeReasonCode, Unsubscribe,
};
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Value, time_text::shortened},
    pool::lock,
};
use weir_node::LinkError;

use super::{
    LONGEST_TEXT,
    broker::{Broker, Keeping},
    session::Session,
    topics::{LastMessages, likely_filters, matches, unshared},
};
use crate::connectors::{
    net::TURN,
    receiving::{DELIVERY_BYTES, Gathered, Receiver, Reception},
};

/// How often a subscription that is refused, or not answered, is asked for again.
const BETWEEN_REQUESTS: Duration = Duration::from_secs(10);
/// Hosted brokers take no more filters in one packet.
const FILTERS_AT_ONCE: usize = 8;
/// How many filters one connection cancels in the hope that a session has them.
const MOST_GUESSES: usize = 256;

pub struct Subscriber {
    pub broker: Broker,
    pub topics: Vec<String>,
    pub topic_field: Option<String>,
    pub properties_field: Option<String>,
    pub retained_field: Option<String>,
    /// It outlasts connections.
    pub last_messages: Mutex<LastMessages>,
}

/// The cursor, as JSON. Earlier releases wrote a list of the first two fields, which reads the same.
#[derive(Serialize, Deserialize)]
struct Subscription {
    qos: u8,
    /// Those that the broker has agreed to.
    topics: Vec<String>,
    #[serde(default)]
    unreleased: BTreeSet<u16>,
}

impl Subscriber {
    fn keeping(&self, to: &Reception<'_>) -> Keeping {
        // A session that a crash left behind would go on taking its share of a shared subscription.
        let is_shared = self.topics.iter().any(|topic| unshared(topic) != topic);
        let outlasts_run = to.inlet.is_durable() || self.broker.client_id.is_some();
        match (to.inlet.is_guest(), outlasts_run, is_shared) {
            (false, true, _) => Keeping::ForGood,
            (false, false, false) => Keeping::Briefly,
            _ => Keeping::Not,
        }
    }
}

impl Receiver for Subscriber {
    const CAN_BE_REFUSED: bool = true;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let is_guest = to.inlet.is_guest();
        let keeping = self.keeping(to);
        let (mut session, was_kept) =
            self.broker.connect(to.inlet.stream_id(), is_guest, keeping, to.most_bytes, || to.inlet.is_closed())?;
        let before: Option<Subscription> =
            to.inlet.cursors().get("").and_then(|cursor| serde_json::from_slice(cursor).ok());
        if before.is_some() && !was_kept {
            let can_ask = !is_guest && keeping != Keeping::ForGood;
            let advice = if can_ask { "; `--state` or a `client_id` has it keep one" } else { "" };
            to.warn(format!("the broker kept no session, so what was published meanwhile is missing{advice}"));
        }
        let wanted = self.topics.iter().map(|topic| if is_guest { unshared(topic) } else { topic }.to_owned());
        session.properties = self.properties_field.as_ref().map(|_| Value::Null);
        let session = Mutex::new(session);
        let is_over = AtomicBool::new(false);
        let mut connection = Connection {
            plan: self,
            to,
            session: &session,
            wanted: wanted.collect(),
            granted: BTreeSet::new(),
            asked: Vec::new(),
            asked_at: None,
            may_have_others: was_kept && keeping == Keeping::ForGood,
            guessed: BTreeSet::new(),
            last_id: 0,
            replies: Vec::new(),
            unreleased: BTreeSet::new(),
            has_new_ids: false,
        };
        connection.take_over(before.filter(|_| was_kept));
        thread::scope(|scope| {
            // The broker hangs up on a silent client and drops what is not read, and a delivery waits for as long as the run is behind.
            scope.spawn(|| {
                while !is_over.load(Relaxed) && to.inlet.pause(TURN / 4).is_ok() {
                    if let Ok(mut session) = session.try_lock() {
                        _ = session.ping_if_due(|| true);
                        session.read_ahead();
                    }
                }
            });
            let failure = std::iter::repeat_with(|| connection.take_turn()).find(Result::is_err);
            is_over.store(true, Relaxed);
            lock(&session).disconnect(keeping == Keeping::Briefly && to.inlet.is_closed());
            failure.unwrap_or(Ok(()))
        })
    }
}

struct Connection<'a, 'b> {
    plan: &'a Subscriber,
    to: &'a Reception<'a>,
    session: &'a Mutex<Session<'b>>,
    wanted: IndexSet<String>,
    granted: BTreeSet<String>,
    /// The requests that await an answer: each one's packet id and filters.
    asked: Vec<(u16, Vec<String>)>,
    asked_at: Option<Instant>,
    /// Whether the session is older than this connection, so that it may have subscriptions that are no longer wanted.
    may_have_others: bool,
    guessed: BTreeSet<String>,
    last_id: u16,
    /// What to send once all that has been read is in the journal.
    replies: Vec<Packet>,
    /// The ids of the QoS 2 messages that are in the journal and that the broker may yet send again.
    unreleased: BTreeSet<u16>,
    /// Whether they have changed since the journal got them.
    has_new_ids: bool,
}

impl Connection<'_, '_> {
    /// Subscribing again would bring the retained messages again, so what the session has is left as it is.
    fn take_over(&mut self, before: Option<Subscription>) {
        let Some(Subscription { qos, topics, unreleased }) = before else { return };
        self.unreleased = unreleased;
        let (kept, removed): (Vec<_>, Vec<_>) = topics.into_iter().partition(|topic| self.wanted.contains(topic));
        self.granted.extend(kept.into_iter().filter(|_| qos == self.plan.broker.qos as u8));
        self.unsubscribe(&removed);
        self.say_if_up();
    }

    fn cursor(&self) -> Vec<u8> {
        let topics = self.granted.iter().cloned().collect();
        let subscription =
            Subscription { qos: self.plan.broker.qos as u8, topics, unreleased: self.unreleased.clone() };
        serde_json::to_vec(&subscription).unwrap_or_default()
    }

    /// Messages enter the journal together with their ids, so that not even a crash lets one in twice.
    fn deliver(&mut self, gathered: &mut Gathered) -> Result<(), LinkError> {
        gathered.0.cursor = std::mem::take(&mut self.has_new_ids).then(|| self.cursor());
        gathered.deliver(self.to)
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.last_id
    }

    fn unsubscribe(&mut self, filters: &[String]) {
        for topics in filters.chunks(FILTERS_AT_ONCE) {
            let pkid = self.next_id();
            self.replies.push(Packet::Unsubscribe(Unsubscribe { pkid, topics: topics.to_vec() }));
        }
    }

    fn subscribe_if_due(&mut self) {
        if self.granted.len() == self.wanted.len() || self.asked_at.is_some_and(|at| at.elapsed() < BETWEEN_REQUESTS) {
            return;
        }
        if !self.asked.is_empty() {
            self.to.down(format!("{} does not answer the subscription", self.plan.broker.remote.address));
        }
        let missing: Vec<String> = self.wanted.iter().filter(|topic| !self.granted.contains(*topic)).cloned().collect();
        self.asked.clear();
        self.asked_at = Some(Instant::now());
        for topics in missing.chunks(FILTERS_AT_ONCE) {
            let filters =
                topics.iter().map(|topic| SubscribeFilter::new(topic.clone(), self.plan.broker.qos)).collect();
            let pkid = self.next_id();
            self.replies.push(Packet::Subscribe(Subscribe { pkid, filters }));
            self.asked.push((pkid, topics.to_vec()));
        }
    }

    fn say_if_up(&self) {
        if self.granted.len() == self.wanted.len() {
            self.to.up(format!("subscribed at {}", self.plan.broker.remote.address));
        }
    }

    /// The topics that the broker grants are read even while it refuses others.
    fn note_answer(&mut self, answer: &SubAck) -> Result<(), LinkError> {
        let Some(place) = self.asked.iter().position(|(pkid, _)| *pkid == answer.pkid) else { return Ok(()) };
        let address = &self.plan.broker.remote.address;
        let qos = self.plan.broker.qos;
        let granted_before = self.granted.len();
        for (topic, code) in self.asked.remove(place).1.into_iter().zip(&answer.return_codes) {
            let SubscribeReasonCode::Success(granted) = code else {
                self.to.down(format!("{address} refuses the subscription to `{topic}`"));
                continue;
            };
            if *granted < qos {
                self.to.warn(format!(
                    "{address} grants only QoS {} for `{topic}`, so its messages may be {}",
                    *granted as u8,
                    if *granted == QoS::AtMostOnce { "lost" } else { "repeated" }
                ));
            }
            self.granted.insert(topic);
        }
        if self.granted.len() > granted_before {
            self.to.set_cursor("", self.cursor())?;
        }
        self.say_if_up();
        Ok(())
    }

    /// Whether a message comes through a subscription of earlier settings. If so, that is cancelled.
    fn is_unwanted(&mut self, topic: &str) -> bool {
        if !self.may_have_others || self.wanted.iter().any(|filter| matches(filter, topic)) {
            return false;
        }
        if self.guessed.is_empty() {
            self.to.warn(format!(
                "the broker's session still has a subscription that covers `{}`; its messages are left out, as `topic` doesn't",
                shortened(topic)
            ));
        }
        if self.guessed.len() < MOST_GUESSES {
            let mut filters = likely_filters(topic);
            filters.retain(|filter| filter.len() <= LONGEST_TEXT && self.guessed.insert(filter.clone()));
            self.unsubscribe(&filters);
        }
        true
    }

    fn take_message(&mut self, message: &Publish, gathered: &mut Gathered) -> Result<(), LinkError> {
        self.replies.extend(match message.qos {
            QoS::AtMostOnce => None,
            QoS::AtLeastOnce => Some(Packet::PubAck(PubAck::new(message.pkid))),

            QoS::ExactlyOnce => Some(Packet::PubRec(PubRec::new(message.pkid))),
        });
        let is_counted = message.qos == QoS::ExactlyOnce;
        if is_counted && self.unreleased.contains(&message.pkid) || self.is_unwanted(&message.topic) {
            return Ok(());
        }
        let is_repeat = lock(&self.plan.last_messages).repeats(&message.topic, &message.payload);
        if message.retain && is_repeat {
            return Ok(());
        }
        let properties = self.plan.properties_field.as_ref().and_then(|_| lock(self.session).properties.clone());
        let labels = [
            (&self.plan.properties_field, properties.unwrap_or_default()),
            (&self.plan.topic_field, message.topic.as_str().into()),
            (if message.retain { &self.plan.retained_field } else { &None }, Value::Bool(true)),
        ];
        let records = self.to.labelled(self.to.message(&message.payload), &labels);
        if !gathered.can_take(&records) {
            self.deliver(gathered)?;
        }
        self.has_new_ids |= is_counted && self.unreleased.insert(message.pkid);
        gathered.add(records, self.to)
    }

    /// Delivers what has arrived, and then acknowledges it.
    fn take_turn(&mut self) -> Result<(), LinkError> {
        let to = self.to;
        let session = self.session;
        let is_closed = || to.inlet.is_closed();
        self.subscribe_if_due();
        lock(session).write(self.replies.drain(..), is_closed)?;
        to.check_open()?;
        let mut gathered = Gathered::default();
        let mut bytes = 0;
        let mut result = lock(session).ping_if_due(is_closed);
        while result.is_ok() && bytes < DELIVERY_BYTES {
            let read = lock(session).read(bytes == 0);
            let Ok(Some(packet)) = read else {
                result = read.map(drop);
                break;
            };
            bytes += packet.size();
            match packet {
                Packet::Publish(message) => self.take_message(&message, &mut gathered)?,
                Packet::PubRel(release) => {
                    self.has_new_ids |= self.unreleased.remove(&release.pkid);
                    self.replies.push(Packet::PubComp(PubComp::new(release.pkid)));
                }
                Packet::SubAck(answer) => self.deliver(&mut gathered).and_then(|()| self.note_answer(&answer))?,
                _ => {}
            }
        }
        if bytes >= DELIVERY_BYTES {
            lock(session).read_ahead();
        }
        self.deliver(&mut gathered).and(result)
    }
}
