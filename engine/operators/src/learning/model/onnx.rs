//! Loads and runs an ONNX model with tract.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tract_onnx::{
    pb::{GraphProto, ModelProto},
    prelude::*,
    tract_hir::infer::Factoid,
};
use weir_core::event::{Type, Value, json};

/// The setting to blame, and what to say after the file's name.
type Refusal = (&'static str, String);

/// A model, made ready for one event at a time.
pub struct Network {
    plan: Arc<TypedSimplePlan>,
    inputs: Vec<(DatumType, Vec<usize>)>,
    /// A list is `json`.
    pub outputs: Vec<(String, Type)>,
}

fn unusable(error: TractError) -> Refusal {
    ("path", format!("cannot be run: {error:#}"))
}

impl Network {
    pub fn load(bytes: &[u8], features: usize) -> Result<Network, Refusal> {
        let damaged = |_| Err(("path", "is damaged, or is not an ONNX model".to_owned()));
        catch_unwind(|| Network::translate(bytes, features)).unwrap_or_else(damaged)
    }

    fn translate(mut bytes: &[u8], features: usize) -> Result<Network, Refusal> {
        // The declared shapes have a batch size of their own.
        let reader = tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_value_info(true);
        let not_onnx = || ("path", "is not an ONNX model".to_owned());
        let mut proto: ModelProto = reader.proto_model_for_read(&mut bytes).map_err(|_| not_onnx())?;
        let graph = proto.graph.as_mut().filter(|graph| !graph.output.is_empty()).ok_or_else(not_onnx)?;
        if let Some(name) = random_operator(graph) {
            return Err(("path", format!("draws random numbers with {name}, so no replay would agree with its run")));
        }
        if let Some(node) =
            graph.node.iter().find(|node| !reader.op_register.0.contains_key(&node.op_type) && node.op_type != "ZipMap")
        {
            return Err(("path", format!("uses the operator {}, which is not supported", node.op_type)));
        }
        // scikit-learn's classifiers end by pairing a list of chances with the classes. The list serves as it is.
        for node in graph.node.iter_mut().filter(|node| node.op_type == "ZipMap") {
            node.op_type = "Identity".to_owned();
            node.domain = String::new();
            node.attribute = Vec::new();
        }
        let names: Vec<String> = graph.output.iter().map(|output| output.name.clone()).collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return Err(("path", format!("has two outputs named `{name}`")));
        }

        let mut model = reader.model_for_proto_model(&proto).map_err(unusable)?;
        let inputs = fit_inputs(&mut model, features)?;
        let model = model.into_optimized().map_err(unusable)?;
        let output = |(index, name)| Ok((name, field_type(model.output_fact(index).map_err(unusable)?)));
        let outputs = names.into_iter().enumerate().map(output).collect::<Result<_, Refusal>>()?;
        Ok(Network { plan: model.into_runnable().map_err(unusable)?, inputs, outputs })
    }

    /// One value per output. `names` are those of the numbers.
    pub fn run(&self, numbers: &[f64], names: &[String]) -> Result<Vec<Value<'static>>, String> {
        let failed = |error: TractError| format!("the model failed: {error:#}");
        let mut tensors = TVec::<TValue>::new();
        let mut start = 0;
        for (datum, shape) in &self.inputs {
            let own = start..start + shape.iter().product::<usize>();
            if let Some(index) = own.clone().find(|index| datum.is_integer() && numbers[*index].fract() != 0.0) {
                return Err(format!("`{}` is {}, and the model needs a whole number", names[index], numbers[index]));
            }
            start = own.end;
            let tensor = Tensor::from_shape(shape, &numbers[own]).map_err(failed)?;
            tensors.push(tensor.cast_to_dt(*datum).map_err(failed)?.into_owned().into());
        }
        let results = catch_unwind(AssertUnwindSafe(|| self.plan.run(tensors)));
        let results = results.map_err(|_| "the model failed on these values".to_owned())?.map_err(failed)?;
        let value = |(tensor, (_, ty)): (&TValue, &(String, Type))| {
            let mut values = values_of(tensor).map_err(failed)?;
            Ok(if *ty == Type::Json { json::list_of(values) } else { values.pop().unwrap_or_default() })
        };
        results.iter().zip(&self.outputs).map(value).collect()
    }
}

fn random_operator(graph: &GraphProto) -> Option<String> {
    graph.node.iter().find_map(|node| {
        if node.op_type.starts_with("Random") || ["Multinomial", "Bernoulli"].contains(&node.op_type.as_str()) {
            return Some(node.op_type.clone());
        }
        node.attribute
            .iter()
            .flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs))
            .find_map(random_operator)
    })
}

/// Fixes each input's shape for one event. A length that is left open is 1, except that the last one of a lone input
/// takes all the features.
fn fit_inputs(model: &mut InferenceModel, features: usize) -> Result<Vec<(DatumType, Vec<usize>)>, Refusal> {
    let count = model.input_outlets().map_err(unusable)?.len();
    let mut inputs = Vec::new();
    for index in 0..count {
        let fact = model.input_fact(index).map_err(unusable)?;
        let datum = fact.datum_type.concretize().unwrap_or(DatumType::F32);
        if !(datum.is_float() || datum.is_integer() || datum == DatumType::Bool) {
            return Err(("path", format!("has an input of type {datum:?}, and only numbers can be given to it")));
        }
        let length = |dimension: TDim| usize::try_from(dimension.as_i64()?).ok();
        let mut lengths: Vec<_> = fact.shape.dims().map(|dimension| dimension.concretize().and_then(length)).collect();
        if fact.shape.is_open() {
            lengths = vec![None, None];
        }
        let known = lengths.iter().flatten().fold(1_usize, |all, length| all.saturating_mul(*length));
        if let (1, [_, .., last @ None]) = (count, &mut lengths[..]) {
            *last = features.checked_div(known).filter(|length| *length > 0);
        }
        inputs.push((datum, lengths.into_iter().map(|length| length.unwrap_or(1)).collect::<Vec<_>>()));
    }
    let size = |shape: &Vec<usize>| shape.iter().fold(1_usize, |all, length| all.saturating_mul(*length));
    let wanted = inputs.iter().fold(0_usize, |all, (_, shape)| all.saturating_add(size(shape)));
    if wanted != features {
        return Err(("features", format!("takes {wanted} numbers per event, and `features` lists {features}")));
    }
    for (index, (datum, shape)) in inputs.iter().enumerate() {
        model.set_input_fact(index, InferenceFact::dt_shape(*datum, &shape[..])).map_err(unusable)?;
    }
    Ok(inputs)
}

fn element_type(datum: DatumType) -> Type {
    match datum {
        DatumType::Bool => Type::Bool,
        DatumType::String => Type::String,
        _ if datum.is_integer() || datum == DatumType::TDim => Type::Int,
        _ => Type::Float,
    }
}

fn field_type(fact: &TypedFact) -> Type {
    let is_single = fact.shape.as_concrete().is_some_and(|shape| shape.iter().all(|length| *length == 1));
    if is_single { element_type(fact.datum_type) } else { Type::Json }
}

fn values_of(tensor: &Tensor) -> TractResult<Vec<Value<'static>>> {
    fn all<T: Datum + Into<Value<'static>>>(tensor: &Tensor) -> TractResult<Vec<Value<'static>>> {
        Ok(tensor.cast_to::<T>()?.to_plain_array_view::<T>()?.iter().cloned().map(Into::into).collect())
    }
    match element_type(tensor.datum_type()) {
        Type::Bool => all::<bool>(tensor),
        Type::String => all::<String>(tensor),
        Type::Int => all::<i64>(tensor),
        _ => all::<f64>(tensor),
    }
}
