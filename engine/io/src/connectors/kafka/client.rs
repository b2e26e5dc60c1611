//! What the consumer and the producer share.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use rdkafka::{
    ClientConfig, ClientContext,
    client::Client,
    consumer::ConsumerContext,
    error::{KafkaError, RDKafkaErrorCode as Code},
    producer::{DeliveryResult, ProducerContext},
};
use weir_core::pool::lock;
use weir_node::LinkError;

use super::Cluster;
use crate::connectors::Setup;

/// How long a question to the cluster may take.
pub const ANSWER_TIME: Duration = Duration::from_secs(10);

/// What librdkafka has said from the side.
#[derive(Default)]
pub struct ClientCallbacks {
    /// The last error that says more than that all brokers are down.
    trouble: Mutex<Option<(Option<Code>, String)>>,
    pub reports: Mutex<Reports>,
}

/// How the sending of a batch's records has ended so far.
#[derive(Default)]
pub struct Reports {
    pub count: usize,
    /// By each record's place in its batch.
    pub failures: BTreeMap<usize, KafkaError>,
}

impl Reports {
    pub fn add(&mut self, place: usize, failure: Option<KafkaError>) {
        self.count += 1;
        self.failures.extend(failure.map(|error| (place, error)));
    }
}

impl ClientContext for ClientCallbacks {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        // A group's refusal matters only as the answer to a question about its offsets.
        let says_nothing =
            matches!(code, Some(Code::AllBrokersDown | Code::PartitionEOF | Code::GroupAuthorizationFailed));
        // A failed handshake is followed by broken connections, which must not hide it.
        if !says_nothing && (is_of_handshake(code) || !self.has_failed_handshake()) {
            *lock(&self.trouble) = Some((code, reason.to_owned()));
        }
    }
}

impl ClientCallbacks {
    /// Whether TLS or the login has failed, which waiting will not mend.
    pub fn has_failed_handshake(&self) -> bool {
        lock(&self.trouble).as_ref().is_some_and(|(code, _)| is_of_handshake(*code))
    }
}

fn is_of_handshake(code: Option<Code>) -> bool {
    matches!(code, Some(Code::Authentication | Code::SaslAuthenticationFailed | Code::SSL))
}

impl ConsumerContext for ClientCallbacks {}

impl ProducerContext for ClientCallbacks {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, place: usize) {
        lock(&self.reports).add(place, result.as_ref().err().map(|(error, _)| error.clone()));
    }
}

impl Cluster {
    /// The user's properties override the `usual` ones.
    pub fn config(&self, usual: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("client.id", "weir").set("socket.keepalive.enable", "true").set("reconnect.backoff.max.ms", "2000");
        usual.iter().for_each(|(name, value)| _ = config.set(*name, *value));
        self.properties.iter().for_each(|(name, value)| _ = config.set(name, value));
        config
    }

    pub fn check(&self, setup: &mut Setup<'_, '_>) -> Option<()> {
        let Err(error) = self.config(&[]).create_native_config() else { return Some(()) };
        let why = setup.secrets.hide(&reason(&error));
        setup.refuse("properties", why)
    }

    pub fn failure(&self, error: &KafkaError, news: &ClientCallbacks) -> LinkError {
        let (code, detail) = lock(&news.trouble).take().unwrap_or_else(|| (None, reason(error)));
        let detail = match error.rdkafka_error_code() {
            Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => "there is no such topic".to_owned(),
            Some(Code::TopicAuthorizationFailed) => "the cluster's ACLs forbid this topic".to_owned(),
            Some(Code::GroupAuthorizationFailed) => "the cluster's ACLs forbid this `group`".to_owned(),
            _ => detail,
        };
        let story = format!("cannot reach {}: {detail}", self.shown);
        let is_denied = |code| {
            use Code::*;
            matches!(
                code,
                Authentication
                    | SaslAuthenticationFailed
                    | TopicAuthorizationFailed
                    | GroupAuthorizationFailed
                    | ClusterAuthorizationFailed
            )
        };
        // A connection that breaks during the login is reported as a failed login too.
        let is_fatal =
            code.into_iter().chain(error.rdkafka_error_code()).any(is_denied) && !detail.contains("transport failure");
        if is_fatal { LinkError::Fatal(story) } else { LinkError::Broken(story) }
    }

    pub fn unusable(&self, error: KafkaError) -> LinkError {
        LinkError::Fatal(format!("cannot set up a client for {}: {}", self.shown, reason(&error)))
    }
}

pub fn partitions_of(topic: &str, client: &Client<ClientCallbacks>) -> Result<Vec<i32>, KafkaError> {
    let metadata = client.fetch_metadata(Some(topic), ANSWER_TIME)?;
    let topic = metadata.topics().first().ok_or(KafkaError::MetadataFetch(Code::UnknownTopic))?;
    match topic.error() {
        Some(error) => Err(KafkaError::MetadataFetch(error.into())),
        None => Ok(topic.partitions().iter().map(|partition| partition.id()).collect()),
    }
}

/// Without the value of a wrong property, which may be secret.
pub fn reason(error: &KafkaError) -> String {
    match (error, error.rdkafka_error_code()) {
        (KafkaError::ClientConfig(_, why, ..), _) => why.clone(),
        (_, Some(code)) => code.to_string(),
        _ => error.to_string(),
    }
}
