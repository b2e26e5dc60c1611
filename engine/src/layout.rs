//! What the studio's canvas and the SVG picture of a pipeline have in common: a node's measures, and its column.
//!
//! The two share their measures so that a layout which was made on the canvas fits in the picture. They differ in how
//! they fill a column. The canvas fits new nodes in among those that the user has placed, whereas the picture places
//! everything, and keeps a lane free for each wire that skips a column.

/// The width of every node.
pub const NODE_WIDTH: f32 = 200.0;
/// The distance from the left edge of one column of nodes to that of the next.
pub const COLUMN: f32 = NODE_WIDTH + 60.0;
/// The height of a node's name and summary, below which its named ports begin.
pub const HEAD_HEIGHT: f32 = 54.0;
/// The height of the row that each named port has.
pub const PORT_ROW: f32 = 18.0;
/// How far below a node's top its main ports are.
pub const MAIN_PORT_Y: f32 = 20.0;

/// How far below a node's top the named port in this row is.
pub fn row_y(row: usize) -> f32 {
    HEAD_HEIGHT + (row as f32 + 0.5) * PORT_ROW
}

/// The column of each of `nodes` nodes, given the wires as pairs of node numbers, from and to.
///
/// A node's column is the length of the longest path to it from a source, so every wire runs from left to right. A
/// node that is in a cycle, or is fed by one, has no such length and gets `None`.
pub fn columns(nodes: usize, wires: impl IntoIterator<Item = (usize, usize)>) -> Vec<Option<usize>> {
    let mut unplaced_inputs = vec![0_usize; nodes];
    let mut successors = vec![Vec::new(); nodes];
    for (from, to) in wires {
        unplaced_inputs[to] += 1;
        successors[from].push(to);
    }
    let mut ready: Vec<usize> = (0..nodes).filter(|node| unplaced_inputs[*node] == 0).collect();
    let mut columns = vec![0; nodes];
    while let Some(node) = ready.pop() {
        for &next in &successors[node] {
            columns[next] = columns[next].max(columns[node] + 1);
            unplaced_inputs[next] -= 1;
            if unplaced_inputs[next] == 0 {
                ready.push(next);
            }
        }
    }
    columns.into_iter().zip(unplaced_inputs).map(|(column, unplaced)| (unplaced == 0).then_some(column)).collect()
}

#[cfg(test)]
mod tests {
    use super::columns;

    #[test]
    fn a_node_follows_its_longest_path_and_a_cycle_has_no_column() {
        let wires = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 3), (4, 5)];
        assert_eq!(columns(7, wires), [Some(0), Some(1), Some(2), None, None, None, Some(0)]);
    }
}
