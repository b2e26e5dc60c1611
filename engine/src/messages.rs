//! The message that a sink would send for one event, for the studio to show and to send as a test.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use weir_core::{
    disk::new_stream_id,
    event::{Batch, Column, Key, Record, Type, Value},
    expr::read_time,
    fault::guarded,
};
use weir_node::{Backlog, Behaviour, Sink, SinkContext};

use crate::Pipeline;

const PATIENCE: Duration = Duration::from_secs(40);

/// One event, ready for one sink.
#[derive(Clone)]
pub struct SampleMessage {
    sink: Arc<dyn Sink>,
    event: Batch,
}

impl SampleMessage {
    /// `event` is its time and its JSON object. Without one, each field that the sink's input lists gets a made-up
    /// value. It is `None` unless the node is a sink and the pipeline has no errors.
    pub fn of(pipeline: &Pipeline, node: &str, event: Option<(i64, &str)>) -> Option<SampleMessage> {
        let plan = pipeline.plan.as_ref()?;
        let node = &plan.nodes[plan.index_of(node)?];
        let Behaviour::Sink(sink) = &node.behaviour else { return None };
        let schema = &node.inputs.first()?.schema;
        let Some((time, object)) = event else {
            let event = Batch::made_up(schema, weir_core::clock::wall_clock());
            return Some(SampleMessage { sink: sink.clone(), event });
        };
        let event = Batch::from_records(schema, &[Record::of_json(Key::of_event(time, 0, 0), object.to_owned())]);
        // JSON has no timestamps, so those fields are text that must be read again.
        let times = schema.fields.iter().enumerate().filter(|(_, field)| field.ty == Type::Timestamp);
        let times = times.map(|(index, field)| {
            let time = read_time(&event.unlisted_column(&field.name).get(0)).unwrap_or(time);
            (index, Column::from_values(Type::Timestamp, [Value::Timestamp(time)]))
        });
        Some(SampleMessage { sink: sink.clone(), event: event.clone().with_columns(schema.clone(), times) })
    }

    /// The message without secrets, or why the event makes none. It is `None` for a sink that has no template.
    pub fn text(&self) -> Option<Result<String, String>> {
        self.sink.preview(&self.event)
    }

    /// Whether the sink sends to another program.
    pub fn can_be_sent(&self) -> bool {
        self.sink.is_remote()
    }

    /// Sends it once, and waits for the outcome. It does not try again.
    pub fn send(&self) -> Result<(), String> {
        let cx = SinkContext { is_guest: true, stream_id: new_stream_id(), ..SinkContext::default() };
        let link = cx.link.clone();
        let began = Instant::now();
        let sent = guarded(|| {
            let Some(mut writer) = self.sink.open(cx)? else { return Ok(None) };
            writer.write(&self.event, self.sink.encode(&self.event)?)?;
            writer.wind_down(true);
            while writer.backlog()? != Backlog::Empty {
                match link.status().filter(|status| !status.is_up && !status.is_routine()) {
                    Some(down) => return Ok(Some(down.detail)),
                    None if began.elapsed() > PATIENCE => return Ok(Some("there is no answer".to_owned())),
                    None => std::thread::sleep(Duration::from_millis(20)),
                }
            }
            writer.finish().map(|()| link.take_warnings().into_iter().next())
        });
        sent.map_err(|error| error.message().to_owned())?.map_or(Ok(()), Err)
    }
}
