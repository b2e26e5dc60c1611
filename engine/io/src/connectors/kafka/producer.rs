//! Writes records, and waits for the cluster to have them.

use std::{collections::BTreeSet, time::Duration};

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

impl Destination for Cluster {
    fn name(&self) -> String {
        self.shown.clone()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let config = self.config(&[
            // Its own retries then neither repeat nor reorder records, and it waits for all replicas.
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", "30000"),
            ("linger.ms", "1"),
        ]);
        let producer: BaseProducer<ClientCallbacks> =
            config.create_with_context(ClientCallbacks::default()).map_err(|error| self.unusable(error))?;
        if let Err(error) = partitions_of(&self.topic, producer.client()) {
            producer.poll(20 * POLL_TIME);
            return Err(self.failure(&error, producer.context()).into());
        }
        Ok(Box::new(Producing { producer, cluster: self, arrived: BTreeSet::new() }))
    }
}

struct Producing<'a> {
    producer: BaseProducer<ClientCallbacks>,
    cluster: &'a Cluster,
    /// The numbers of the events that have arrived though an earlier one has not.
    arrived: BTreeSet<u64>,
}

impl Producing<'_> {
    fn enqueue(&self, place: usize, parcel: &Parcel<'_>, dispatch: &Dispatch) -> Result<(), KafkaError> {
        let headers = OwnedHeaders::new().insert(Header { key: "weir-id", value: Some(&dispatch.id(parcel)) });
        let (is_gone, json) =
            if self.cluster.follows_changes { row_of_change(&parcel.json) } else { (false, (&*parcel.json).into()) };
        let mut record = BaseRecord::with_opaque_to(&self.cluster.topic, place).headers(headers);
        record.payload = (!is_gone).then_some(parcel.texts.first().copied().unwrap_or(&json));
        record.key = parcel.labels.first().copied().filter(|key| !key.is_empty());
        self.producer.send(record).map_err(|(error, _)| error)
    }
}

impl Channel for Producing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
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
