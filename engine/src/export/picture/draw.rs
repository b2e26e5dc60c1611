//! Writes a picture's SVG. Light colours are attributes, which every viewer reads; a style sheet has the dark ones.

use weir_node::{Category, chart::font};

use super::{Annotation, Card, Link, MAIN_PORT_Y, NODE_WIDTH, Picture, Point, port_y};

const MARGIN: f32 = 24.0;
const PAD: f32 = 14.0;
/// How far a wire that goes back keeps from its nodes.
const CLEARANCE: f32 = 22.0;
/// Bold text, and a viewer's own font, may be wider than the font that text is measured in.
const SLACK: f32 = 1.08;

/// A name, and its light and dark colours, as in the studio.
type Colour = (&'static str, &'static str, &'static str);
const CANVAS: Colour = ("canvas", "#f0f2f5", "#0f1115");
const PANEL: Colour = ("panel", "#fafbfc", "#171a20");
const RAISED: Colour = ("raised", "#ffffff", "#20242c");
const LINE: Colour = ("line", "#c3c9d2", "#3c434f");
const WIRE: Colour = ("wire", "#7f8998", "#717b8c");
const TEXT: Colour = ("text", "#1a1f28", "#e7e9ee");
const WEAK: Colour = ("weak", "#535c6b", "#a3abb9");
const SOURCE: Colour = ("source", "#0a7753", "#4cd0a0");
const OPERATOR: Colour = ("operator", "#1a63c8", "#6fb4ff");
const RULE: Colour = ("rule", "#7040d0", "#b99aff");
const SINK: Colour = ("sink", "#a3308f", "#e796d8");

pub fn svg(picture: &Picture) -> String {
    let wires: Vec<(String, Vec<Point>)> = picture.links.iter().map(|link| wire(picture, link)).collect();
    let boxes = picture.cards.iter().map(|card| (card.at, [NODE_WIDTH, card.height()]));
    let boxes = boxes.chain(picture.notes.iter().chain(&picture.frames).map(|one| (one.at, one.size)));
    let corners = boxes.flat_map(|([x, y], [width, height])| [[x, y], [x + width, y + height]]);
    let points: Vec<Point> = corners.chain(wires.iter().flat_map(|(_, points)| points.clone())).collect();
    let [(left, width), (top, height)] = [0, 1].map(|axis| {
        let extreme = |pick: fn(f32, f32) -> f32| points.iter().map(|point| point[axis]).reduce(pick).unwrap_or(0.0);
        (extreme(f32::min) - MARGIN, extreme(f32::max) - extreme(f32::min) + 2.0 * MARGIN)
    });
    let fills = [CANVAS, PANEL, RAISED, TEXT, WEAK, SOURCE, OPERATOR, RULE, SINK]
        .map(|(name, _, dark)| format!(".{name}{{fill:{dark}}}"));
    let strokes = [LINE, WIRE].map(|(name, _, dark)| format!(".{name}{{stroke:{dark}}}"));
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="{left} {top} {width} {height}" font-family="Inter, system-ui, Helvetica, Arial, sans-serif" role="img">"#
        ),
        format!("<title>{}</title>", escaped(&font::fitted(&picture.title, 12.0, f32::MAX))),
        format!("<style>@media (prefers-color-scheme:dark){{{}{}}}</style>", fills.concat(), strokes.concat()),
        format!(r#"<rect x="{left}" y="{top}" width="{width}" height="{height}" rx="10" {}/>"#, fill(CANVAS)),
    ];
    for Annotation { text: title, at: [x, y], size } in &picture.frames {
        lines.push(outlined([*x, *y], *size, PANEL));
        lines.push(text(
            &font::fitted(title, 13.0, size[0] / SLACK - 2.0 * PAD),
            [x + PAD, y + 16.0],
            13.0,
            WEAK,
            BOLD,
        ));
    }
    lines.extend(picture.notes.iter().flat_map(note));
    let (class, light, _) = WIRE;
    let path = |(way, _): &(String, _)| {
        format!(r#"<path d="{way}" fill="none" class="{class}" stroke="{light}" stroke-width="1.6"/>"#)
    };
    lines.extend(wires.iter().map(path));
    lines.extend(picture.cards.iter().flat_map(card));
    for link in &picture.links {
        for ([x, y], card) in [(picture.start_of(link), link.from), (picture.end_of(link), link.to)] {
            lines.push(format!(r#"<circle cx="{x}" cy="{y}" r="4" {}/>"#, fill(accent(&picture.cards[card]))));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}

const BOLD: &str = r#" font-weight="600""#;
const FROM_RIGHT: &str = r#" text-anchor="end""#;

fn accent(card: &Card) -> Colour {
    match card.category {
        Some(Category::Source) => SOURCE,
        Some(Category::Operator) => OPERATOR,
        Some(Category::Rule) => RULE,
        Some(Category::Sink) => SINK,
        None => WEAK,
    }
}

fn card(card: &Card) -> Vec<String> {
    let [x, y] = card.at;
    let room = (NODE_WIDTH - 2.0 * PAD) / SLACK;
    let left = x + PAD;
    let right = x + NODE_WIDTH - PAD;
    let name = font::fitted(&card.id, 13.0, room - font::width(&card.kind, 11.0) - 10.0);
    let mut lines = vec![
        outlined(card.at, [NODE_WIDTH, card.height()], if card.category.is_some() { RAISED } else { CANVAS }),
        text(&name, [left, y + MAIN_PORT_Y], 13.0, TEXT, BOLD),
        text(&font::fitted(&card.kind, 11.0, room), [right, y + MAIN_PORT_Y], 11.0, accent(card), FROM_RIGHT),
        text(&font::fitted(&card.summary, 11.5, room), [left, y + 42.0], 11.5, WEAK, ""),
    ];
    let room = if card.inputs.is_empty() || card.outputs.is_empty() { room } else { room / 2.0 - 4.0 };
    for (ports, x, style) in [(&card.inputs, left, ""), (&card.outputs, right, FROM_RIGHT)] {
        let label =
            |port: &String| text(&font::fitted(port, 11.0, room), [x, y + port_y(ports, port)], 11.0, TEXT, style);
        lines.extend(ports.iter().map(label));
    }
    lines
}

fn note(Annotation { text: words, at: [x, y], size }: &Annotation) -> Vec<String> {
    const LINE_HEIGHT: f32 = 17.0;
    let room = (size[0] - 2.0 * PAD) / SLACK;
    let mut rows = Vec::<String>::new();
    for paragraph in words.lines() {
        rows.push(String::new());
        for word in paragraph.split_whitespace() {
            match rows.last_mut().filter(|row| row.is_empty() || font::width(&format!("{row} {word}"), 12.0) <= room) {
                Some(row) => *row = format!("{row} {word}").trim_start().to_owned(),
                None => rows.push(word.to_owned()),
            }
        }
    }
    let fitting = ((size[1] - PAD) / LINE_HEIGHT) as usize;
    if rows.len() > fitting {
        rows.truncate(fitting);
        rows.last_mut().into_iter().for_each(|row| row.push('…'));
    }
    let row = |(index, row): (usize, &String)| {
        text(&font::fitted(row, 12.0, room), [x + PAD, y + (index + 1) as f32 * LINE_HEIGHT], 12.0, WEAK, "")
    };
    [outlined([*x, *y], *size, PANEL)].into_iter().chain(rows.iter().enumerate().map(row)).collect()
}

/// The path's data, and the points that it reaches.
fn wire(picture: &Picture, link: &Link) -> (String, Vec<Point>) {
    let start = picture.start_of(link);
    let end = picture.end_of(link);
    let mut way = format!("M{} {}", start[0], start[1]);
    if end[0] < start[0] {
        let corners = detour(start, end, &picture.cards[link.from], &picture.cards[link.to]);
        for three in corners.windows(3) {
            let [x, y] = three[1];
            let arm = |[to_x, to_y]: Point| {
                let towards = |way: f32| (way / 2.0).clamp(-10.0, 10.0);
                format!("{} {}", x + towards(to_x - x), y + towards(to_y - y))
            };
            way += &format!("L{}Q{x} {y} {}", arm(three[0]), arm(three[2]));
        }
        return (format!("{way}L{} {}", end[0], end[1]), corners.to_vec());
    }
    let mut from = start;
    for (index, [x, y]) in link.lanes.iter().copied().chain([end]).enumerate() {
        let middle = (from[0] + x) / 2.0;
        way += &format!("C{middle} {} {middle} {y} {x} {y}", from[1]);
        from = [x + NODE_WIDTH, y];
        if index < link.lanes.len() {
            way += &format!("H{}", from[0]);
        }
    }
    (way, link.lanes.clone())
}

/// A wire that goes back to the left runs between its two nodes, or else below them.
fn detour(start: Point, end: Point, source: &Card, target: &Card) -> [Point; 6] {
    let (upper, lower) = if source.at[1] < target.at[1] { (source, target) } else { (target, source) };
    let bottom = |card: &Card| card.at[1] + card.height();
    let gap = lower.at[1] - bottom(upper);
    let y =
        if gap > 0.0 { lower.at[1] - (gap / 2.0).min(CLEARANCE) } else { bottom(upper).max(bottom(lower)) + CLEARANCE };
    let right = start[0] + CLEARANCE;
    let left = end[0] - CLEARANCE;
    [start, [right, start[1]], [right, y], [left, y], [left, end[1]], end]
}

fn outlined([x, y]: Point, [width, height]: Point, (class, light, _): Colour) -> String {
    let (line, stroke, _) = LINE;
    format!(
        r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="8" class="{class} {line}" fill="{light}" stroke="{stroke}"/>"#
    )
}

/// `y` is the middle of the line.
fn text(words: &str, [x, y]: Point, size: f32, colour: Colour, style: &str) -> String {
    let y = y + size * font::BASELINE;
    format!(r#"<text x="{x}" y="{y:.1}" font-size="{size}" {}{style}>{}</text>"#, fill(colour), escaped(words))
}

fn fill((class, light, _): Colour) -> String {
    format!(r#"class="{class}" fill="{light}""#)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
