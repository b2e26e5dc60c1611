//! How a node has run: its pace, its latency, its state, and where its events went.

use std::time::Duration;

use egui::{Align2, Color32, Rect, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use weir_engine::{Category, Latency, SendingReport};

use super::details::fact;
use crate::{
    editor::Figures,
    graph::Node,
    theme::{self, SMALL, tokens},
    widgets::{self, figures, sparkline},
};

/// The few lines that suit a tooltip.
pub fn brief(ui: &mut Ui, node: &Node, figures: &Figures) {
    if let Some(link) = &figures.link {
        let t = tokens(ui);
        widgets::remark(ui, if link.is_up { ("plugs-connected", t.source) } else { ("plugs", t.late) }, &link.detail);
    }
    let spread =
        |latency: Latency| format!("p50 {} · p99 {}", figures::duration(latency.p50), figures::duration(latency.p99));
    let held = if node.category() == Some(Category::Rule) { "Partial matches and state" } else { "Held in state" };
    let slowest = if figures.is_bottleneck { ", the most" } else { "" };
    let sent = |count: fn(&SendingReport) -> u64| figures.sending.as_ref().map(count).map(figures::exact);
    let facts = [
        ("Shed under overload", Some(figures::exact(figures.shed)).filter(|_| figures.shed > 0)),
        ("Out of order", Some(figures::exact(figures.displaced)).filter(|_| figures.displaced > 0)),
        ("Events in", Some(figures::exact(figures.events_in)).filter(|_| figures.events_in > 0)),
        ("Delivered", sent(|sending| sending.delivered)),
        ("Waiting to be sent", sent(|sending| sending.backlog)),
        ("Rejected", sent(|sending| sending.rejected)),
        ("Rate", Some(figures::rate(figures.rate()))),
        ("Latency", figures.latency.map(spread)),
        ("End to end", figures.end_to_end.map(spread)),
        ("Share of CPU", Some(format!("{:.0}%{slowest} · {}", figures.share * 100.0, figures::duration(figures.busy)))),
        (held, figures.state_entries.map(figures::exact)),
        ("Behind the event clock", figures.lag.map(figures::span)),
    ];
    list(ui, facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
}

pub fn show(ui: &mut Ui, node: &Node, figures: &Figures) {
    brief(ui, node, figures);
    list(ui, figures.own.iter().map(|(name, count)| (super::wording::label(name), figures::exact(*count))));
    let rates = figures.rates();
    if rates.len() > 2 {
        caption(ui, &format!("Recent rate, up to {}", figures::rate(rates.iter().copied().fold(0.0, f64::max))));
        let (area, _) = ui.allocate_exact_size(vec2(ui.available_width(), 30.0), Sense::hover());
        let accent = tokens(ui).accent;
        sparkline::paint(ui.painter(), area, &rates, accent.gamma_multiply(0.2), (1.0, accent).into());
    }
    accounts(ui, figures);
    if let Some(latency) = figures.latency {
        caption(ui, "Events by latency");
        histogram(ui, &figures.latency_histogram);
        let [p50, p90, p99, max] = [latency.p50, latency.p90, latency.p99, latency.max].map(figures::duration);
        widgets::help(ui, &format!("p50 {p50} · p90 {p90} · p99 {p99} · max {max}"));
    }
}

fn caption(ui: &mut Ui, text: &str) {
    ui.add_space(6.0);
    widgets::caption(ui, text);
}

fn list(ui: &mut Ui, facts: impl Iterator<Item = (String, String)>) {
    let facts: Vec<_> = facts.collect();
    if !facts.is_empty() {
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            facts.iter().for_each(|(name, value)| fact(ui, name, theme::regular(12.0), value));
        });
    }
}

/// Draws where a node's events went. Each event that came in is counted on one line, and a node that makes more events
/// than it takes says so.
fn accounts(ui: &mut Ui, node: &Figures) {
    let t = tokens(ui);
    let line = |(port, count): &(String, u64)| match port.as_str() {
        "" => ("Came out".to_owned(), *count, t.accent),
        "rest" => ("Filtered out".to_owned(), *count, t.wire),
        "errors" => ("Failed".to_owned(), *count, t.error),
        "late" => ("Late".to_owned(), *count, t.late),
        port => (format!("Left by {port}"), *count, t.number),
    };
    let mut lines: Vec<(String, u64, Color32)> = node.ports.iter().map(line).collect();
    let left: u64 = lines.iter().map(|(_, count, _)| count).sum();
    let rest = if node.state_entries.is_some() { "Held, or used up in state" } else { "Dropped" };
    lines.push((rest.to_owned(), node.events_in.saturating_sub(left), t.strong_line));
    lines.retain(|(_, count, _)| *count > 0);
    if node.ports.is_empty() || lines.is_empty() {
        return;
    }
    caption(ui, "Where its events went");
    let (bar, _) = ui.allocate_exact_size(vec2(ui.available_width(), 6.0), Sense::hover());
    let mut x = bar.left();
    let room = bar.width() - 5.0 * lines.len() as f32 + 2.0;
    for (_, count, colour) in &lines {
        let width = 3.0 + room * *count as f32 / left.max(node.events_in) as f32;
        ui.painter().rect_filled(Rect::from_x_y_ranges(x..=x + width, bar.y_range()), 2, *colour);
        x += width + 2.0;
    }
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing = vec2(0.0, 0.0);
        ui.spacing_mut().interact_size.y = 0.0;
        for (name, count, colour) in &lines {
            ui.horizontal(|ui| {
                let (swatch, _) = ui.allocate_exact_size(vec2(14.0, 19.0), Sense::hover());
                ui.painter().circle_filled(swatch.left_center() + vec2(4.0, 0.0), 3.5, *colour);
                fact(ui, name, theme::regular(12.0), &figures::exact(*count));
            });
        }
    });
    if node.events_in > 0 && left > node.events_in {
        widgets::help(
            ui,
            &format!("That is {} more than came in: copies, or new results.", figures::exact(left - node.events_in)),
        );
    }
}

fn histogram(ui: &mut Ui, buckets: &[(Duration, u64)]) {
    let (Some((first, _)), Some((last, _))) = (buckets.first(), buckets.last()) else { return };
    let doublings = |bound: &Duration| (bound.as_nanos().max(1) as f64).log2().round() as i32;
    // A few empty buckets around them keep one bar from filling the whole width.
    let margin = ((12 - doublings(last) + doublings(first)) / 2).max(0);
    let from = (doublings(first) - margin).max(1);
    let to = doublings(last) + margin;
    let t = tokens(ui);
    let most = buckets.iter().map(|(_, count)| *count).max().unwrap_or(1).max(1);
    let (area, response) = ui.allocate_exact_size(vec2(ui.available_width(), 58.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Latency histogram"));
    let floor = area.bottom() - 16.0;
    let pitch = area.width() / (to - from + 1) as f32;
    for (bound, count) in buckets.iter().filter(|(_, count)| *count > 0) {
        let left = area.left() + (doublings(bound) - from) as f32 * pitch;
        let height = ((floor - area.top()) * *count as f32 / most as f32).max(1.5);
        ui.painter().rect_filled(
            Rect::from_min_max(pos2(left + 1.0, floor - height), pos2(left + pitch - 1.0, floor)),
            1,
            t.accent,
        );
        if response.hover_pos().is_some_and(|pointer| (left..left + pitch).contains(&pointer.x)) {
            let events = figures::counted(*count, "event", "events");
            let range = [*bound / 2, *bound].map(figures::duration);
            response.clone().on_hover_text_at_pointer(format!("{events} took {}", range.join(" to ")));
        }
    }
    ui.painter().hline(area.x_range(), floor + 0.5, (1.0, t.strong_line));
    for (at, anchor, doublings) in
        [(area.left_bottom(), Align2::LEFT_BOTTOM, from - 1), (area.right_bottom(), Align2::RIGHT_BOTTOM, to)]
    {
        ui.painter().text(
            at,
            anchor,
            figures::duration(Duration::from_nanos(1 << doublings.min(62))),
            theme::regular(SMALL - 1.0),
            t.faint,
        );
    }
}
