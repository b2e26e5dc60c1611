//! `distinct` and `set`.

use crate::export::flink::{
    context::Context,
    nodes::{
        Input,
        merge::{common_fields, merged},
    },
    sql,
    stream::{Stream, Unlisted},
    values::Repr,
    verdict::{FlinkResult, refuse},
};

pub fn set(cx: &Context<'_>, inputs: &[Input]) -> FlinkResult<Stream> {
    super::knows(cx, &["operation", "all"])?;
    let operation = cx.text("operation").unwrap_or_else(|| "union".to_owned());
    let keeps_repeats = cx.node.settings["all"] == true;
    let schema = cx.node.ports[0].schema();
    let sides: Vec<&Stream> = inputs.iter().map(|input| &input.stream).collect();
    if operation == "union" && keeps_repeats {
        return merged(cx, &sides, schema);
    }
    check_comparable(&sides)?;
    let mut fields = common_fields(&sides, schema)?;
    let names: Vec<String> = fields[0].keys().map(|name| sql::name(name)).collect();
    let select = |side: usize, more: &[String]| {
        let keys = fields[side].values().zip(&names).map(|(value, name)| sql::column(&value.to_key().text, name));
        sql::select(&keys.chain(more.iter().cloned()).collect::<Vec<_>>(), &sides[side].view)
    };
    let query = if schema.is_changing || cx.is_batch() {
        let all = if keeps_repeats { " ALL" } else { "" };
        match sides.len() {
            1 => select(0, &[]).replacen("SELECT", "SELECT DISTINCT", 1),
            _ => format!("{}\n{}{all}\n{}", select(0, &[]), operation.to_uppercase(), select(1, &[])),
        }
    } else {
        let marked: Vec<String> =
            (0..sides.len()).map(|side| select(side, &[format!("{side} AS weir_side")])).collect();
        let is_new = match (operation.as_str(), keeps_repeats) {
            ("union", _) => "weir_count = 1",
            (_, true) => "weir_own <= weir_count - weir_own",
            (_, false) => "weir_own = 1 AND weir_count > 1",
        };
        sql::select(&names, &format!("{}\nWHERE {is_new}", counted(cx, &sql::union(&marked), &names)))
    };
    let fields = fields.swap_remove(0);
    let key = (!keeps_repeats).then(|| fields.keys().cloned().collect());
    Ok(cx.events_of("", &sides[0].as_table(super::rows(cx, key)), &fields, &query))
}

fn check_comparable(sides: &[&Stream]) -> FlinkResult<()> {
    if sides.iter().any(|side| side.unlisted != Unlisted::Absent) {
        let message = "Flink compares only the fields that are known before the run, and the rows may have more";
        return refuse(message, "choose the fields with `emit` in a `map` node first");
    }
    let [left, right] = sides else { return Ok(()) };
    for (name, value) in &left.fields {
        let reprs = [value.repr, right.field(name, "")?.repr];
        // A float would be compared by its text, which Flink spells otherwise.
        if reprs.contains(&Repr::Float) && Repr::common(reprs) == Repr::Json {
            return refuse(format!("the two inputs differ in the type of `{name}`"), "cast one of them");
        }
    }
    Ok(())
}

/// Each row with how often it has come so far, on both sides and on its own.
///
/// Flink takes its own DISTINCT and INTERSECT for changing tables, and would not write them to a file.
fn counted(cx: &Context<'_>, marked: &str, names: &[String]) -> String {
    let counts = [("COUNT(*)", "weir_count"), ("SUM(CAST(weir_side AS BIGINT))", "weir_rights")];
    let running = super::counted(cx, &cx.view("both", marked), names, &counts);
    let own = "CASE WHEN weir_side = 1 THEN weir_rights ELSE weir_count - weir_rights END AS weir_own";
    cx.view("sided", &format!("SELECT *, {own}\nFROM {running}"))
}
