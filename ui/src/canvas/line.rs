//! The shapes of wires.

use egui::{Pos2, Rect, Vec2, pos2, vec2};

/// The line of a wire between two ports, which are on `source` and `target`. It heeds no other node.
pub fn direct(from: Pos2, to: Pos2, source: Rect, target: Rect, zoom: f32) -> Vec<Pos2> {
    if to.x < from.x { detour(from, to, source, target, zoom) } else { curve(from, to, zoom) }
}

fn curve(from: Pos2, to: Pos2, zoom: f32) -> Vec<Pos2> {
    let pull = vec2(((to.x - from.x).abs() * 0.5).max(((to.y - from.y).abs() * 0.4).min(50.0 * zoom)), 0.0);
    let steps = if (from.y - to.y).abs() < 0.5 { 1 } else { (from.distance(to) / 4.0).clamp(4.0, 40.0) as usize };
    let point = |t: f32| {
        let a = from.lerp(from + pull, t);
        let b = (from + pull).lerp(to - pull, t);
        let c = (to - pull).lerp(to, t);
        a.lerp(b, t).lerp(b.lerp(c, t), t)
    };
    (0..=steps).map(|step| point(step as f32 / steps as f32)).collect()
}

/// A wire that goes back to the left runs between its two nodes, or else below them.
fn detour(from: Pos2, to: Pos2, source: Rect, target: Rect, zoom: f32) -> Vec<Pos2> {
    let clearance = 22.0 * zoom;
    let (upper, lower) = if source.top() < target.top() { (source, target) } else { (target, source) };
    let gap = lower.top() - upper.bottom();
    let y =
        if gap > 0.0 { lower.top() - (gap / 2.0).min(clearance) } else { source.union(target).bottom() + clearance };
    let right = from.x + clearance;
    let left = to.x - clearance;
    rounded(&[from, pos2(right, from.y), pos2(right, y), pos2(left, y), pos2(left, to.y), to], zoom)
}

/// The line through these points, with its corners rounded off.
pub fn rounded(corners: &[Pos2], zoom: f32) -> Vec<Pos2> {
    let bends = corners.windows(3).flat_map(|three| {
        let arm = |end: Pos2| {
            let way: Vec2 = end - three[1];
            three[1] + way.normalized() * (way.length() / 2.0).min(12.0 * zoom)
        };
        let start = arm(three[0]);
        let corner = three[1];
        let end = arm(three[2]);
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|t| start.lerp(corner, t).lerp(corner.lerp(end, t), t))
    });
    let mut line: Vec<_> = corners.first().copied().into_iter().chain(bends).chain(corners.last().copied()).collect();
    line.dedup();
    line
}

pub fn length(line: &[Pos2]) -> f32 {
    line.windows(2).map(|pair| pair[0].distance(pair[1])).sum()
}

/// The point this far along a line.
pub fn along(line: &[Pos2], mut distance: f32) -> Option<Pos2> {
    line.windows(2).find_map(|pair| {
        let length = pair[0].distance(pair[1]);
        distance -= length;
        (distance <= 0.0).then(|| pair[1].lerp(pair[0], -distance / length.max(f32::EPSILON)))
    })
}

pub fn middle(line: &[Pos2]) -> Pos2 {
    along(line, length(line) / 2.0).unwrap_or(line[0])
}

/// Points along a line that are at most `step` apart, each with the direction there.
pub fn samples(line: &[Pos2], step: f32) -> impl Iterator<Item = (Pos2, Vec2)> {
    line.windows(2).flat_map(move |pair| {
        let count = (pair[0].distance(pair[1]) / step).ceil().clamp(1.0, 10_000.0);
        (0..count as usize).map(move |index| (pair[0].lerp(pair[1], index as f32 / count), pair[1] - pair[0]))
    })
}

/// Whether two lines cross.
pub fn cross(one: &[Pos2], other: &[Pos2]) -> bool {
    let side = |line: &[Pos2], point: Pos2| (line[1] - line[0]).rot90().dot(point - line[0]) > 0.0;
    let meet = |a: &[Pos2], b: &[Pos2]| side(a, b[0]) != side(a, b[1]) && side(b, a[0]) != side(b, a[1]);
    Rect::from_points(one).intersects(Rect::from_points(other))
        && one.windows(2).any(|a| other.windows(2).any(|b| meet(a, b)))
}
