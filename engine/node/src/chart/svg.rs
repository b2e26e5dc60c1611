//! A drawing as SVG, in which text stays text.

use super::{ChartMark, Drawing, font};

impl Drawing {
    /// The drawing as an SVG document.
    pub fn to_svg(&self) -> String {
        let [width, height] = self.size;
        let [red, green, blue] = self.background;
        let mut lines = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Inter, sans-serif" stroke-linejoin="round" stroke-linecap="round">"#
            ),
            format!(r#"<rect width="100%" height="100%" {}/>"#, paint("fill", [red, green, blue, 255])),
        ];
        lines.extend(self.marks.iter().map(element));
        lines.join("\n") + "\n</svg>\n"
    }
}

fn element(mark: &ChartMark) -> String {
    match mark {
        ChartMark::Line { points, width, colour } => {
            let points = listed(points);
            format!(r#"<polyline fill="none" {} stroke-width="{width}" points="{points}"/>"#, paint("stroke", *colour))
        }
        ChartMark::Rectangle { min: [x, y], max, colour } => {
            let width = max[0] - x;
            let height = max[1] - y;
            format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" {}/>"#, paint("fill", *colour))
        }
        ChartMark::Polygon { points, colour } => {
            format!(r#"<polygon fill-rule="evenodd" {} points="{}"/>"#, paint("fill", *colour), listed(points))
        }
        ChartMark::Dot { centre: [x, y], radius, colour } => {
            format!(r#"<circle cx="{x}" cy="{y}" r="{radius}" {}/>"#, paint("fill", *colour))
        }
        ChartMark::Text { at: [x, y], align, size, text, colour } => {
            let anchor = ["start", "middle", "end"][(align * 2.0) as usize];
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let y = y + size * font::BASELINE;
            let fill = paint("fill", *colour);
            format!(r#"<text x="{x}" y="{y:.2}" font-size="{size}" text-anchor="{anchor}" {fill}>{text}</text>"#)
        }
    }
}

fn listed(points: &[[f32; 2]]) -> String {
    points.iter().map(|[x, y]| format!("{x},{y}")).collect::<Vec<_>>().join(" ")
}

fn paint(what: &str, [red, green, blue, alpha]: [u8; 4]) -> String {
    let colour = format!(r##"{what}="#{red:02x}{green:02x}{blue:02x}""##);
    if alpha == 255 { colour } else { format!(r#"{colour} {what}-opacity="{:.2}""#, f32::from(alpha) / 255.0) }
}
