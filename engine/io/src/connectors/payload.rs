//! Lets a sink that sends do so in another format than JSON, or from a template.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::row_of_change;
use weir_formats::{Format, encode::RecordEncoder};
use weir_node::Behaviour;

use super::{
    Setup,
    http::registry::{RegistryClient, RegistrySettings, Trouble},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    template::Template,
};
use crate::{
    message::{Body, Escape},
    schemas::SchemaFile,
};

#[derive(Deserialize, JsonSchema)]
pub struct Payload {
    /// How events are written. By default as the `schema` says, as Avro with a `registry`, and otherwise as JSON.
    format: Option<MessageFormat>,
    #[serde(flatten)]
    body: Body,
    #[serde(flatten)]
    schema: SchemaFile,
    #[serde(flatten)]
    registry: RegistrySettings,
    /// With a `registry`: the subject that the schema is registered under. For Kafka, by default the topic and `-value`.
    #[schemars(extend("x-group" = "Schema registry"))]
    subject: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum MessageFormat {
    /// A JSON object.
    Json,
    /// An Avro record, of the `schema` or of one that is made from the fields.
    Avro,
    /// A Protobuf message of the `schema`.
    Protobuf,
    /// A MessagePack map.
    Msgpack,
    /// A CBOR map.
    Cbor,
    /// An XML element.
    Xml,
    /// A line in the Common Event Format.
    Cef,
    /// The field `payload`, as it is.
    Bytes,
}

/// How the other side tells where an event ends.
pub enum Carrier<'a> {
    Messages,
    /// Messages of this Kafka topic.
    Topic(&'a str),
    Stream,
}

impl Payload {
    /// As [`Sending::sink`], for a destination whose channel sends [`Parcel::packed`] where there is one.
    pub fn sink(
        &self,
        sending: Sending,
        mut setup: Setup<'_, '_>,
        carrier: Carrier<'_>,
        target: Option<(impl Destination, Vec<Template>)>,
    ) -> Option<Behaviour> {
        use Format::*;
        let format = self.format.map(|format| [Json, Avro, Protobuf, Msgpack, Cbor, Xml, Cef, Bytes][format as usize]);
        let format = format.or((self.registry.is_given() && !self.schema.is_given()).then_some(Avro));
        let fields = sending.schema(&mut setup);
        let encoder = self.schema.encoder(setup.cx, format, fields)?;
        let registry = match (self.registry.client(&mut setup)?, &self.subject, &carrier) {
            (None, subject, _) => {
                setup.only_for("registry", [("subject", subject.is_some())]);
                None
            }
            (Some(_), ..) if encoder.as_ref().and_then(RecordEncoder::registration).is_none() => {
                return setup
                    .refuse("registry", "a registry takes Avro, or a Protobuf message from its own .proto file");
            }
            (Some(_), _, Carrier::Stream) => return setup.refuse("registry", "a stream of bytes has no place for ids"),
            (Some(client), Some(subject), _) => Some((client, subject.clone())),
            (Some(client), None, Carrier::Topic(topic)) => Some((client, format!("{topic}-value"))),
            (Some(_), None, _) => return setup.refuse("registry", "a `registry` needs a `subject` here"),
        };
        let Some(encoder) = encoder else {
            return sending.with_body(&mut setup, &self.body, Escape::Line).sink(setup, target);
        };
        if self.body.body.is_some() {
            return setup.refuse("body", "a `body` is text of your own, so it takes no `format` or `schema`");
        }
        let is_stream = matches!(carrier, Carrier::Stream);
        let is_bare_avro = encoder.format == Avro && registry.is_none() && !self.schema.is_given();
        if is_bare_avro {
            return setup.refuse("format", "nobody could read Avro messages without their `schema` or a `registry`");
        }
        let follows_changes = matches!(carrier, Carrier::Topic(_)) && setup.cx.is_preceded();
        let packing = Packing { encoder, registry, prefix: OnceLock::new(), is_stream, follows_changes };
        sending.sink(setup, target.map(|(inner, labels)| (Packed { inner, packing }, labels)))
    }
}

struct Packing {
    encoder: RecordEncoder,
    /// With the subject.
    registry: Option<(Arc<RegistryClient>, String)>,
    /// What comes before each record, once the registry has given its id.
    prefix: OnceLock<Vec<u8>>,
    is_stream: bool,
    follows_changes: bool,
}

impl Packing {
    fn pack<'p>(&self, parcel: &Parcel<'p>) -> Result<Parcel<'p>, String> {
        let (is_gone, event) =
            if self.follows_changes { row_of_change(&parcel.json) } else { (false, (&*parcel.json).into()) };
        let mut packed = self.prefix.get().cloned().unwrap_or_default();
        match (is_gone, self.is_stream) {
            (true, _) => {}
            (_, true) => self.encoder.write_framed(&event, &mut packed)?,
            _ => self.encoder.write(&event, &mut packed)?,
        }
        Ok(Parcel { packed: Some(packed), ..parcel.clone() })
    }
}

struct Packed<D> {
    inner: D,
    packing: Packing,
}

impl<D: Destination> Destination for Packed<D> {
    fn name(&self) -> String {
        self.inner.name()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let Packing { encoder, registry, prefix, .. } = &self.packing;
        if let (Some((client, subject)), Some(schema), None) = (registry, encoder.registration(), prefix.get()) {
            let id = client.register(subject, schema).map_err(|trouble| match trouble {
                Trouble::Refused(why) => Failure::Fatal(why),
                Trouble::Unavailable(why) => Failure::broken(why),
            })?;
            prefix.get_or_init(|| encoder.confluent_prefix(id));
        }
        Ok(Box::new(Packer { inner: self.inner.connect(dispatch)?, packing: &self.packing }))
    }

    fn refuses_by_hanging_up(&self) -> bool {
        self.inner.refuses_by_hanging_up()
    }
}

struct Packer<'a> {
    inner: Box<dyn Channel + 'a>,
    packing: &'a Packing,
}

impl Channel for Packer<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let first = self.packing.pack(&parcels[0]).map_err(|why| Failure::Refused(why, 1))?;
        // One that doesn't fit is refused once it is the first.
        let later = parcels[1..].iter().map_while(|parcel| self.packing.pack(parcel).ok());
        self.inner.send(&[first].into_iter().chain(later).collect::<Vec<_>>(), dispatch)
    }

    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.inner.tend(dispatch)
    }

    fn close(&mut self, dispatch: &Dispatch) {
        self.inner.close(dispatch);
    }

    fn is_connected(&self) -> bool {
        self.inner.is_connected()
    }
}
