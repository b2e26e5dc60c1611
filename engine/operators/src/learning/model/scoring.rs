//! Runs a `model` node.

use weir_core::event::{Batch, ColumnBuilder, EventRef, Type, Value};
use weir_node::{Behaviour, Build, Forward, Location, MAIN, Port, Transform};

use super::{Model, onnx::Network};
use crate::learning::readings::{Observation, Readings, added_fields};

pub fn build(model: &Model, file: &Location, readings: Option<Readings>, cx: &mut Build<'_>) -> Option<Behaviour> {
    let bytes = std::fs::read(&file.path).map_err(|error| _ = cx.error("path", format!("cannot read {file}: {error}")));
    let bytes = bytes.ok()?;
    let readings = readings?;
    let network = Network::load(&bytes, model.features.len());
    let network = network.map_err(|(at, reason)| _ = cx.error(at, format!("{file} {reason}"))).ok()?;
    let outputs: Vec<(&str, Type)> = network.outputs.iter().map(|(name, ty)| (name.as_str(), *ty)).collect();
    let added = added_fields(&model.prefix, &outputs, cx);
    Some(Behaviour::transform(Scoring { port: cx.output_extending(MAIN, &added), readings, network }))
}

struct Scoring {
    readings: Readings,
    network: Network,
    port: Port,
}

impl Transform for Scoring {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let (columns, _) = self.readings.evaluate(input);
        let mut added: Vec<_> =
            self.network.outputs.iter().map(|(_, ty)| ColumnBuilder::new(*ty, input.len())).collect();
        let mut rows = Vec::with_capacity(input.len());
        // One event at a time, since a matrix product rounds differently for other numbers of rows.
        for (row, key) in input.keys().iter().enumerate() {
            let id = EventRef { key: *key, arrival: 0 };
            let event = Observation { id, is_tracing: false, names: &self.readings.names, columns: &columns, row };
            let values = event.numbers().and_then(|numbers| match numbers {
                Some(numbers) => self.network.run(&numbers, event.names),
                None => Ok(vec![Value::Null; added.len()]),
            });
            match values {
                Ok(values) => {
                    added.iter_mut().zip(&values).for_each(|(column, value)| column.push(value));
                    rows.push(row as u32);
                }
                Err(reason) => out.fail(row as u32, reason),
            }
        }
        let events = self.port.extend(input.take(&rows), added.into_iter().map(ColumnBuilder::finish).collect());
        out.send(&self.port, events, &rows);
    }
}
