//! A drawing as PNG. The bitmap backend of `plotters` smooths no line that is thicker than a pixel; this does.

use std::io::Write;

use ab_glyph::{ScaleFont, point};
use flate2::{Compression, Crc, write::ZlibEncoder};

use super::{ChartMark, Drawing, font};

impl Drawing {
    /// The drawing as a PNG file, at a pixel a point.
    pub fn to_png(&self) -> Vec<u8> {
        let [width, height] = self.size.map(|side| side.max(1.0) as usize);
        let pixels = vec![self.background; width * height];
        let mut raster = Raster { width, height, pixels, coverage: vec![0.0; width * height], covered: Vec::new() };
        self.marks.iter().for_each(|mark| raster.paint(mark));
        raster.encode()
    }
}

struct Raster {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
    /// How much of each pixel the current mark covers, so that the joints of a line are painted once.
    coverage: Vec<f32>,
    covered: Vec<usize>,
}

impl Raster {
    fn paint(&mut self, mark: &ChartMark) {
        let (ChartMark::Line { colour, .. }
        | ChartMark::Rectangle { colour, .. }
        | ChartMark::Dot { colour, .. }
        | ChartMark::Polygon { colour, .. }
        | ChartMark::Text { colour, .. }) = mark;
        match mark {
            ChartMark::Line { points, width, .. } => {
                points.windows(2).for_each(|ends| self.stroke(ends[0], ends[1], width / 2.0))
            }
            ChartMark::Dot { centre, radius, .. } => self.stroke(*centre, *centre, *radius),
            ChartMark::Rectangle { min, max, .. } => {
                let overlap = |at: f32, axis: usize| (max[axis].min(at + 0.5) - min[axis].max(at - 0.5)).max(0.0);
                self.cover_area(*min, *max, |x, y| overlap(x, 0) * overlap(y, 1));
            }
            ChartMark::Polygon { points, .. } => {
                for (y, [from, to]) in super::spans(points, 1.0) {
                    self.cover_area([from, y], [to, y + 1.0], |x, _| to.min(x + 0.5) - from.max(x - 0.5));
                }
            }
            ChartMark::Text { at, align, size, text, .. } => self.letter(text, *at, *align, *size),
        }
        for index in self.covered.drain(..) {
            let share = std::mem::take(&mut self.coverage[index]) * f32::from(colour[3]) / 255.0;
            for (old, new) in self.pixels[index].iter_mut().zip(colour) {
                *old = (f32::from(*old) * (1.0 - share) + f32::from(*new) * share).round() as u8;
            }
        }
    }

    fn stroke(&mut self, from: [f32; 2], to: [f32; 2], radius: f32) {
        let dx = to[0] - from[0];
        let dy = to[1] - from[1];
        let min = [0, 1].map(|axis| from[axis].min(to[axis]) - radius - 0.5);
        let max = [0, 1].map(|axis| from[axis].max(to[axis]) + radius + 0.5);
        self.cover_area(min, max, |x, y| {
            let x = x - from[0];
            let y = y - from[1];
            let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1e-6)).clamp(0.0, 1.0);
            let x = x - along * dx;
            let y = y - along * dy;
            radius + 0.5 - (x * x + y * y).sqrt()
        });
    }

    fn letter(&mut self, text: &str, at: [f32; 2], align: f32, size: f32) {
        let font = font::sized(size);
        let mut pen = point(at[0] - align * font::width(text, size), (at[1] + size * font::BASELINE).round());
        for character in text.chars() {
            if let Some(outline) = font.outline_glyph(font.glyph_id(character).with_scale_and_position(font.scale, pen))
            {
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, share| {
                    self.cover(corner.x as i64 + i64::from(x), corner.y as i64 + i64::from(y), share)
                });
            }
            pen.x += font::advance(character, size);
        }
    }

    /// `share` is asked about the centre of each pixel in the area.
    fn cover_area(&mut self, min: [f32; 2], max: [f32; 2], share: impl Fn(f32, f32) -> f32) {
        for y in min[1].floor() as i64..max[1].ceil() as i64 {
            for x in min[0].floor() as i64..max[0].ceil() as i64 {
                self.cover(x, y, share(x as f32 + 0.5, y as f32 + 0.5));
            }
        }
    }

    fn cover(&mut self, x: i64, y: i64, share: f32) {
        if share > 0.0 && (0..self.width as i64).contains(&x) && (0..self.height as i64).contains(&y) {
            let index = y as usize * self.width + x as usize;
            if self.coverage[index] == 0.0 {
                self.covered.push(index);
            }
            self.coverage[index] = self.coverage[index].max(share.min(1.0));
        }
    }

    fn encode(&self) -> Vec<u8> {
        const EIGHT_BIT_RGB: [u8; 5] = [8, 2, 0, 0, 0];
        const UNFILTERED: &[u8] = &[0];
        let rows: Vec<&[u8]> =
            self.pixels.chunks(self.width).flat_map(|row| [UNFILTERED, row.as_flattened()]).collect();
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
        let packed = packer.write_all(&rows.concat()).and_then(|()| packer.finish()).expect("memory can be written to");
        let [width, height] = [self.width, self.height].map(|side| (side as u32).to_be_bytes());
        let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
        for (name, body) in
            [(b"IHDR", [&width[..], &height, &EIGHT_BIT_RGB].concat()), (b"IDAT", packed), (b"IEND", vec![])]
        {
            let mut crc = Crc::new();
            crc.update(name);
            crc.update(&body);
            file.extend([&(body.len() as u32).to_be_bytes()[..], name, &body, &crc.sum().to_be_bytes()].concat());
        }
        file
    }
}
