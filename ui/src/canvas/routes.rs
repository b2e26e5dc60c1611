//! Finds each wire a way around the nodes.
//!
//! A wire keeps its plain curve if that is clear. Otherwise A* searches a grid for a way with few bends, which shares no
//! stretch with an unrelated wire, since that would look like a connection.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use egui::{Pos2, Rect, Vec2, pos2, vec2};

use super::line;
use crate::graph::Graph;

const CELL: f32 = 10.0;
/// How far a wire stays from nodes. A curve needs less, as it has no corners that cut in.
const CLEARANCE: f32 = 14.0;
const CURVE_CLEARANCE: f32 = 8.0;
/// How far beyond its ends a wire's way is looked for, at first and then at most.
const REACHES: [f32; 2] = [160.0, 1200.0];
/// Costs, in cells of length.
const BEND: u32 = 6;
const CROSSING: u32 = 3;
const OVERLAP: u32 = 30;
/// Bounds on the work for one wire's grid and for a whole graph. Past them, wires keep their curves.
const MOST_CELLS: usize = 400_000;
const MOST_STEPS: usize = 4_000_000;
const WAYS: [[i32; 2]; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

type Cell = [i32; 2];

/// The lines of a graph's wires in its own coordinates, which are kept until something moves.
#[derive(Clone, Default)]
pub struct Routes {
    nodes: Vec<Rect>,
    ends: Vec<[Pos2; 2]>,
    /// By link, the line and its bounds.
    pub lines: Vec<(Vec<Pos2>, Rect)>,
}

impl Routes {
    pub fn update(&mut self, graph: &Graph) {
        let nodes: Vec<Rect> = graph.nodes.iter().map(|node| node.rect).collect();
        let ends = graph.links.iter().map(|link| {
            let from = nodes[link.from].min + graph.nodes[link.from].port_offset(link.port);
            [from, nodes[link.to].min + graph.nodes[link.to].slot_offset(link.slot)]
        });
        let ends: Vec<[Pos2; 2]> = ends.collect();
        if nodes == self.nodes && ends == self.ends {
            return;
        }
        let mut router = Router { nodes: &nodes, taken: HashMap::new(), steps: 0 };
        let direct = |(link, [from, to]): (&crate::graph::Link, &[Pos2; 2])| {
            line::direct(*from, *to, nodes[link.from], nodes[link.to], 1.0)
        };
        let mut lines: Vec<Vec<Pos2>> = graph.links.iter().zip(&ends).map(direct).collect();
        let is_clear =
            |wire: &usize| ends[*wire][0].x <= ends[*wire][1].x && router.is_clear(&lines[*wire], ends[*wire]);
        let (clear, blocked): (Vec<usize>, Vec<usize>) = (0..lines.len()).partition(is_clear);
        if !blocked.is_empty() {
            clear.iter().for_each(|wire| router.take(&lines[*wire], ends[*wire]));
        }
        for wire in blocked {
            if let Some(corners) = REACHES.into_iter().find_map(|reach| router.search(ends[wire], reach)) {
                lines[wire] = line::rounded(&corners, 1.0);
            }
            router.take(&lines[wire], ends[wire]);
        }
        let with_bounds = |line: Vec<Pos2>| {
            let bounds = Rect::from_points(&line);
            (line, bounds)
        };
        *self = Routes { lines: lines.into_iter().map(with_bounds).collect(), nodes, ends };
    }
}

struct Router<'a> {
    nodes: &'a [Rect],
    /// The ends of the wire that runs through each cell, across and down.
    taken: HashMap<Cell, [Option<[Pos2; 2]>; 2]>,
    steps: usize,
}

fn cell_at(point: Pos2) -> Cell {
    [point.x, point.y].map(|coordinate| (coordinate / CELL).round() as i32)
}

fn centre_of([x, y]: Cell) -> Pos2 {
    pos2(x as f32, y as f32) * CELL
}

/// The cells of a rectangle of the grid, numbered row by row.
struct Window {
    first: Cell,
    size: Cell,
}

impl Window {
    fn index(&self, [x, y]: Cell) -> Option<usize> {
        let [x, y] = [x - self.first[0], y - self.first[1]];
        ((0..self.size[0]).contains(&x) && (0..self.size[1]).contains(&y)).then(|| (y * self.size[0] + x) as usize)
    }
}

impl Router<'_> {
    fn is_clear(&self, line: &[Pos2], ends: [Pos2; 2]) -> bool {
        let bounds = Rect::from_points(line).expand(CURVE_CLEARANCE);
        self.nodes.iter().filter(|node| node.intersects(bounds)).all(|node| {
            let is_own = ends.iter().any(|end| node.expand(0.5).contains(*end));
            let node = node.expand(if is_own { -0.5 } else { CURVE_CLEARANCE });
            line::samples(line, CURVE_CLEARANCE).all(|(point, _)| !node.contains(point))
        })
    }

    fn take(&mut self, line: &[Pos2], ends: [Pos2; 2]) {
        for (point, way) in line::samples(line, CELL / 2.0) {
            self.taken.entry(cell_at(point)).or_default()[usize::from(way.y.abs() > way.x.abs())] = Some(ends);
        }
    }

    /// What it costs a wire to enter a cell along an axis. Wires of one output, or into one input, may run together.
    fn cost(&self, cell: Cell, axis: usize, ends: [Pos2; 2]) -> u32 {
        let Some(taken) = self.taken.get(&cell) else { return 1 };
        let is_foreign = |axis: usize| taken[axis].is_some_and(|other| other[0] != ends[0] && other[1] != ends[1]);
        1 + u32::from(is_foreign(axis)) * OVERLAP + u32::from(is_foreign(1 - axis)) * CROSSING
    }

    fn blocked_cells(&self, window: &Window, area: Rect) -> Vec<bool> {
        let mut is_blocked = vec![false; (window.size[0] * window.size[1]) as usize];
        for node in
            self.nodes.iter().map(|node| node.expand(CLEARANCE - CELL / 2.0)).filter(|node| node.intersects(area))
        {
            let [[left, top], [right, bottom]] = [node.min, node.max].map(cell_at);
            let cells = (top..=bottom).flat_map(|y| (left..=right).map(move |x| [x, y]));
            cells.filter_map(|cell| window.index(cell)).for_each(|index| is_blocked[index] = true);
        }
        is_blocked
    }

    /// The corners of the cheapest way between two ports, if there is one within `reach` of them.
    fn search(&mut self, ends: [Pos2; 2], reach: f32) -> Option<Vec<Pos2>> {
        let area = Rect::from_two_pos(ends[0], ends[1]).expand(reach);
        let size: Vec2 = (area.size() / CELL).ceil();
        if size.x * size.y > MOST_CELLS as f32 || self.steps > MOST_STEPS {
            return None;
        }
        let window = Window { first: cell_at(area.min), size: [size.x as i32, size.y as i32] };
        let is_blocked = self.blocked_cells(&window, area);
        let start = cell_at(ends[0] + vec2(2.0 * CELL, 0.0));
        let goal = cell_at(ends[1] - vec2(2.0 * CELL, 0.0));
        let guess = |[x, y]: Cell| x.abs_diff(goal[0]) + y.abs_diff(goal[1]) + if y == goal[1] { 0 } else { BEND };
        // For each cell and way of entering it, the way that the cell before it was entered.
        let mut came = vec![[None; 4]; is_blocked.len()];
        let mut pending = BinaryHeap::from([(Reverse(guess(start)), 0, start, 0, 0)]);
        while let Some((_, cost, cell, way, before)) = pending.pop() {
            let entered = &mut came[window.index(cell)?][way];
            if entered.is_some() {
                continue;
            }
            *entered = Some(before as u8);
            self.steps += 1;
            if cell == goal && way != 2 {
                return Some(corners(ends, start, (cell, way), |cell, way| came[window.index(cell)?][way]));
            }
            for turn in [0, 1, 3].map(|turn| (way + turn) % 4) {
                let next = [cell[0] + WAYS[turn][0], cell[1] + WAYS[turn][1]];
                if window
                    .index(next)
                    .is_some_and(|index| (!is_blocked[index] || next == goal) && came[index][turn].is_none())
                {
                    let cost = cost + self.cost(next, turn % 2, ends) + if turn == way { 0 } else { BEND };
                    pending.push((Reverse(cost + guess(next)), cost, next, turn, way));
                }
            }
        }
        None
    }
}

/// Follows a search back from its goal. The first and the last stretch are moved off the grid, to meet their ports.
fn corners(ends: [Pos2; 2], start: Cell, goal: (Cell, usize), came: impl Fn(Cell, usize) -> Option<u8>) -> Vec<Pos2> {
    let (mut cell, mut way) = goal;
    let mut bends = Vec::from_iter((way != 0).then(|| centre_of(cell)));
    while let Some(before) = came(cell, way).map(usize::from).filter(|_| (cell, way) != (start, 0)) {
        cell = [cell[0] - WAYS[way][0], cell[1] - WAYS[way][1]];
        bends.extend((before != way).then(|| centre_of(cell)));
        way = before;
    }
    bends.reverse();
    if bends.is_empty() {
        bends = vec![centre_of(start); 2];
    }
    let last = bends.len() - 1;
    bends[0].y = ends[0].y;
    bends[last].y = ends[1].y;
    [ends[0]].into_iter().chain(bends).chain([ends[1]]).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use weir_engine::studio::Document;

    use super::*;
    use crate::{graph::Link, studio::gallery::EXAMPLES};

    /// Sixty nodes, each fed by one or two of the few before it, with a new source now and then.
    fn random_pipeline(mut seed: u64) -> Value {
        let mut below = |bound: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) % bound
        };
        let node = |number: u64| {
            let mut earlier = || format!("n{}", number.saturating_sub(1 + below(8)));
            let inputs = [earlier(), earlier()];
            let settings = match below(10) {
                choice if number == 0 || choice == 0 => json!({"kind": "generator"}),
                1 => json!({"kind": "join", "from": {"l": inputs[0], "r": inputs[1]}}),
                2 => json!({"kind": "filter", "from": format!("{}.errors", inputs[0])}),
                _ => json!({"kind": "filter", "from": inputs[0]}),
            };
            (format!("n{number}"), settings)
        };
        json!({"nodes": (0..60).map(node).collect::<Value>()})
    }

    fn routed(file: &Value) -> (Graph, Routes) {
        let graph = Graph::read(file, |_| Vec::new(), &mut HashMap::new());
        let mut routes = Routes::default();
        routes.update(&graph);
        (graph, routes)
    }

    #[test]
    fn no_wire_runs_through_a_node_and_no_node_covers_another() {
        let gallery = EXAMPLES.iter().map(|example| Document::new(example.text).value().clone());
        for file in gallery.chain((0..12).map(random_pipeline)) {
            let (graph, routes) = routed(&file);
            for (index, node) in graph.nodes.iter().enumerate() {
                assert!(graph.nodes[..index].iter().all(|other| !other.rect.intersects(node.rect)), "{file}");
                for (link, (line, _)) in graph.links.iter().zip(&routes.lines) {
                    let is_inside = |(point, _): (Pos2, Vec2)| node.rect.shrink(1.0).contains(point);
                    assert!(
                        !line::samples(line, 3.0).any(is_inside),
                        "{:?} runs through {} in {file}",
                        link.wire,
                        node.id
                    );
                }
            }
        }
    }

    #[test]
    fn a_large_layout_has_few_crossings_and_its_sources_stand_beside_their_branches() {
        for (graph, routes) in (0..12).map(|seed| routed(&random_pipeline(seed))) {
            let wires: Vec<(&Link, &Vec<Pos2>)> =
                graph.links.iter().zip(routes.lines.iter().map(|(line, _)| line)).collect();
            let pairs = (0..wires.len()).flat_map(|one| (0..one).map(move |other| [one, other]));
            let cross = |[one, other]: &[usize; 2]| {
                let [(a, a_line), (b, b_line)] = [wires[*one], wires[*other]];
                a.from != b.from && a.to != b.to && line::cross(a_line, b_line)
            };
            let crossings = pairs.filter(cross).count();
            assert!(crossings <= wires.len() / 4, "{crossings} crossings of {} wires", wires.len());
            for source in (0..graph.nodes.len()).filter(|node| graph.nodes[*node].slots.is_empty()) {
                let gaps = graph.links.iter().filter(|link| link.from == source);
                let gaps = gaps.map(|link| graph.nodes[link.to].rect.left() - graph.nodes[source].rect.right());
                assert!(gaps.reduce(f32::min).is_none_or(|gap| gap <= 60.0));
            }
        }
    }
}
