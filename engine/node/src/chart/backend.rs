//! The `plotters` backend that records marks.

use std::convert::Infallible;

use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    text_anchor::{HPos, VPos},
};

use super::{ChartMark, font};

/// `plotters` works in whole units. Several to a point keep its lines smooth.
const UNITS_PER_POINT: f32 = 4.0;

pub fn units(points: f32) -> i32 {
    (points * UNITS_PER_POINT).round() as i32
}

pub fn points((x, y): BackendCoord) -> [f32; 2] {
    [x as f32 / UNITS_PER_POINT, y as f32 / UNITS_PER_POINT]
}

pub fn rgba(colour: BackendColor) -> [u8; 4] {
    [colour.rgb.0, colour.rgb.1, colour.rgb.2, (colour.alpha * 255.0).round() as u8]
}

pub struct Recorder<'a> {
    pub size: [f32; 2],
    pub marks: &'a mut Vec<ChartMark>,
}

type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

impl Recorder<'_> {
    fn record(&mut self, colour: BackendColor, mark: impl FnOnce([u8; 4]) -> ChartMark) -> Drawn {
        if colour.alpha > 0.0 {
            self.marks.push(mark(rgba(colour)));
        }
        Ok(())
    }
}

impl DrawingBackend for Recorder<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (units(self.size[0]) as u32, units(self.size[1]) as u32)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, at: BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_rect(at, (at.0 + 1, at.1 + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> Drawn {
        let width = style.stroke_width() as f32 / UNITS_PER_POINT;
        self.record(style.color(), |colour| ChartMark::Line {
            points: path.into_iter().map(points).collect(),
            width,
            colour,
        })
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        min: BackendCoord,
        max: BackendCoord,
        style: &S,
        is_filled: bool,
    ) -> Drawn {
        if !is_filled {
            return self.draw_path([min, (max.0, min.1), max, (min.0, max.1), min], style);
        }
        self.record(style.color(), |colour| ChartMark::Rectangle { min: points(min), max: points(max), colour })
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, outline: I, style: &S) -> Drawn {
        self.record(style.color(), |colour| ChartMark::Polygon {
            points: outline.into_iter().map(points).collect(),
            colour,
        })
    }

    fn draw_circle<S: BackendStyle>(&mut self, centre: BackendCoord, radius: u32, style: &S, _: bool) -> Drawn {
        let radius = radius as f32 / UNITS_PER_POINT;
        self.record(style.color(), |colour| ChartMark::Dot { centre: points(centre), radius, colour })
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> Drawn {
        let size = style.size() as f32 / UNITS_PER_POINT;
        let [x, y] = points(at);
        let align = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => 0.5,
            HPos::Right => 1.0,
        };
        let middle = match style.anchor().v_pos {
            VPos::Top => y + size / 2.0,
            VPos::Center => y,
            VPos::Bottom => y - size / 2.0,
        };
        self.record(style.color(), |colour| ChartMark::Text {
            at: [x, middle],
            align,
            size,
            text: text.to_owned(),
            colour,
        })
    }

    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, style: &S) -> Drawn<(u32, u32)> {
        Ok((font::width(text, style.size() as f32) as u32, style.size() as u32))
    }
}
