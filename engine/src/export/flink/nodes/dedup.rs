//! `dedup`.

use weir_node::MAIN;

use super::Ports;
use crate::export::flink::{
    context::{Context, recognize, select},
    sql::{self, CLOCK, Computed, TIME},
    stream::Stream,
    verdict::FlinkResult,
};

const DUPLICATES: &str = "duplicates";

pub fn dedup(cx: &Context<'_>, input: &Stream) -> FlinkResult<Ports> {
    cx.knows(&["by", "within"])?;
    cx.needs_clock(input)?;
    cx.needs_order(input);
    let mut keys = Computed::new("key");
    cx.by(input)?.into_values().for_each(|key| _ = keys.add(key.text));
    let keyed = cx.view("keyed", &sql::select(&[input.columns(), keys.columns()].concat(), &input.view));
    let keys = keys.names();
    let columns = input.plain_columns();
    let sorted = cx.sorted(&keyed, &columns, &keys);
    let count = format!("COUNT(*) {} AS weir_count", sql::over_rows(&keys, None));
    let counted = cx.view("counted", &sql::select(&["*".to_owned(), count], &sorted));
    let those = |from: &str| select(input, &input.fields, &[], from);
    let port = |name: &str, query: &str| (name.to_owned(), cx.events_of(name, input, &input.fields, query));
    let first = those(&format!("{counted} WHERE weir_count = 1"));
    let Some(within) = cx.duration("within") else {
        let repeats = cx.uses(DUPLICATES).then(|| port(DUPLICATES, &those(&format!("{counted} WHERE weir_count > 1"))));
        return Ok([port(MAIN, &first)].into_iter().chain(repeats).collect());
    };

    // Each match runs from one kept event to the next, and gives the second.
    let mut measures: Vec<String> = columns.iter().map(|column| format!("DUE.{column} AS {column}")).collect();
    measures.push(format!("MATCH_ROWTIME() AS {CLOCK}"));
    let rule = format!(
        "AFTER MATCH SKIP TO LAST DUE\n  PATTERN (KEPT EARLY*? DUE)\n  \
         DEFINE EARLY AS EARLY.{TIME} < KEPT.{TIME} + {within}, DUE AS DUE.{TIME} >= KEPT.{TIME} + {within}"
    );
    let later = cx.view("later", &recognize(&keyed, &keys, &measures, &rule));
    let kept = port(MAIN, &sql::union(&[first, those(&later)]));
    let repeats = cx.uses(DUPLICATES).then(|| {
        // A kept event is in this union twice.
        let both = cx.view("both", &sql::union(&[those(&input.view), those(&kept.1.view)]));
        let once = format!(
            "{}\nGROUP BY window_start, window_end, window_time, {}\nHAVING COUNT(*) = 1",
            sql::instants(&both),
            columns.join(", ")
        );
        port(DUPLICATES, &select(input, &input.fields, &[(CLOCK, "window_time".to_owned())], &once))
    });
    Ok([kept].into_iter().chain(repeats).collect())
}
