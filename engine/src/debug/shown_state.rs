//! The state that operators ask to have on the dashboard, such as an alarm's list of what is open.

use std::sync::Arc;

use weir_core::event::{Value, json};
use weir_node::{Behaviour, DashboardItem, LatestEvents};

use crate::{Run, plan::Plan};

const MOST_ROWS: usize = 1_000;

pub fn exhibits(plan: &Plan, run: &Run) -> Vec<(String, DashboardItem)> {
    let exhibit = |index: usize| {
        let node = &plan.nodes[index];
        let Behaviour::Operator(operator) = &node.behaviour else { return None };
        let title = format!("{} of {}", operator.profile().dashboard_title?, node.id);
        let table = run.state_table(index)?;
        let row = |cells: &Vec<Value<'static>>| {
            // The dashboard gives every row a time, for which its first instant serves.
            let time_at = cells.iter().position(|cell| matches!(cell, Value::Timestamp(_)));
            let time = if let Some(Value::Timestamp(time)) = time_at.map(|at| &cells[at]) { *time } else { 0 };
            let named = table.columns.iter().map(String::as_str).zip(cells.iter().map(Value::borrowed));
            (time, json::object_of(named.filter(|(_, cell)| !cell.is_null())).to_string().into())
        };
        let rows = table.rows.iter().take(MOST_ROWS).map(row).collect();
        let total = table.rows.len();
        let events = LatestEvents { title, rows, total: total as u64, is_partial: total > MOST_ROWS };
        Some((node.id.clone(), DashboardItem::Table(Arc::new(events))))
    };
    (0..plan.nodes.len()).filter_map(exhibit).collect()
}
