//! Writes records, and waits for the cluster to have them.

use std::{borrow::Cow, collections::BTreeSet, time::Duration};

use rdkafka::{
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, Producer},
};
use weir_core::{event::row_of_change, pool::lock};

use super::{
    Cluster,
    client::{ClientCallbacks, partitions_of, reason},
};
use crate::connectors::sending::{Channel, Destination, Dispatch, Failure, Parcel};

/// A poll always takes as long as it is allowed to.
const POLL_TIME: Duration = Duration::from_millis(1);

impl Destination for super::Producer {
    fn name(&self) -> String {
        self.cluster.shown.clone()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let cluster = &self.cluster;
        let config = cluster.config(&[
            // Its own retries then neither repeat nor reorder records, and it waits for all replicas.
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", "30000"),
            ("linger.ms", "1"),
        ]);
        let producer: BaseProducer<ClientCallbacks> =
            config.create_with_context(ClientCallbacks::default()).map_err(|error| cluster.unusable(error))?;
        if let Err(error) = partitions_of(&cluster.topic, producer.client()) {
            producer.poll(20 * POLL_TIME);
            return Err(cluster.failure(&error, producer.context()).into());
        }
        Ok(Box::new(Producing { producer, cluster, plan: self, arrived: BTreeSet::new() }))
    }
}

struct Producing<'a> {
    producer: BaseProducer<ClientCallbacks>,
    cluster: &'a Cluster,
    plan: &'a super::Producer,
    /// The numbers of the events that have arrived though an earlier one has not.
    arrived: BTreeSet<u64>,
}

impl Producing<'_> {
    fn key<'p>(&self, parcel: &Parcel<'p>) -> Result<Option<Cow<'p, [u8]>>, String> {
        let Some((format, is_text)) = self.plan.key.filter(|_| !parcel.labels[0].is_empty()) else { return Ok(None) };
        // A field of mixed type is text unless it reads as JSON.
        let is_string = is_text
            || format == super::KeyFormat::Json
                && serde_json::from_str::<serde::de::IgnoredAny>(parcel.labels[0]).is_err();
        format.write(parcel.labels[0], is_string).map(Some)
    }

    fn enqueue(&self, place: usize, parcel: &Parcel<'_>, dispatch: &Dispatch) -> Result<(), KafkaError> {
        let headers = OwnedHeaders::new().insert(Header { key: "weir-id", value: Some(&dispatch.id(parcel)) });
        let own = self.plan.headers.iter().zip(&parcel.labels[usize::from(self.plan.key.is_some())..]);
        let headers = own.fold(headers, |all, (key, text)| {
            all.insert(Header { key, value: Some(&*weir_core::event::bytes::of_text(text)) })
        });
        let key = self.key(parcel).unwrap_or_default();
        let (is_gone, json) =
            if self.cluster.follows_changes { row_of_change(&parcel.json) } else { (false, (&*parcel.json).into()) };
        let mut record = BaseRecord::with_opaque_to(&self.cluster.topic, place).headers(headers);
        record.payload = (!is_gone).then_some(parcel.in_place_of_json().unwrap_or(json.as_bytes()));
        record.key = key.as_deref();
        self.producer.send(record).map_err(|(error, _)| error)
    }
}

impl Channel for Producing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        self.key(&parcels[0]).map_err(|why| Failure::Refused(why, 1))?;
        let parcels = &parcels[..parcels.iter().take_while(|parcel| self.key(parcel).is_ok()).count()];
        let news = self.producer.context();
        let mut expected = 0;
        let mut tried = parcels;
        for (place, parcel) in parcels.iter().enumerate().filter(|(_, parcel)| !self.arrived.contains(&parcel.number)) {
            expected += 1;
            if let Err(error) = self.enqueue(place, parcel, dispatch) {
                lock(&news.reports).add(place, Some(error));
                tried = &parcels[..=place];
                break;
            }
        }
        while lock(&news.reports).count < expected {
            if dispatch.should_stop() {
                return Err(Failure::broken(format!("{} does not answer", self.cluster.shown)));
            }
            self.producer.poll(POLL_TIME);
        }
        let failures = std::mem::take(&mut *lock(&news.reports)).failures;
        let count = failures.keys().next().copied().unwrap_or(parcels.len());
        let later = (count..tried.len()).filter(|place| !failures.contains_key(place));
        self.arrived.extend(later.map(|place| parcels[place].number));
        self.arrived = self.arrived.split_off(&(parcels[0].number + count as u64));
        let Some(error) = failures.get(&0) else { return Ok(count) };
        Err(match error.rdkafka_error_code() {
            // A broker refuses a whole batch for one record's sake.
            Some(
                Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord | Code::InvalidMessage,
            ) => Failure::Refused(reason(error), expected),
            _ => self.cluster.failure(error, news).into(),
        })
    }

    fn tend(&mut self, _: &Dispatch) -> Result<(), Failure> {
        self.producer.poll(POLL_TIME);
        Ok(())
    }
}
