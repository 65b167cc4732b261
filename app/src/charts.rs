//! Draws charts as SVG. The stylesheet swaps these colours for the theme's.

mod bars;
mod timeline;

use model::{Chart, Spot};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

pub use bars::overview;
pub use timeline::timeline;

const BAD: RGBColor = RGBColor(0xD0, 0x30, 0x30);
const WARN: RGBColor = RGBColor(0xC0, 0x80, 0x10);
const GOOD: RGBColor = RGBColor(0xB0, 0xE0, 0xC0);
const INFO: RGBColor = RGBColor(0x30, 0x60, 0xD0);
const UNKNOWN: RGBColor = RGBColor(0xE8, 0xE8, 0xE8);
const GRID: RGBColor = RGBColor(0xD8, 0xD8, 0xD8);
const TEXT: RGBColor = RGBColor(0x50, 0x50, 0x50);

/// Drawing into a string cannot fail, so its results are dropped here.
struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    spots: Vec<Spot>,
}

impl Canvas<'_> {
    fn draw(size: (i32, i32), paint: impl FnOnce(&mut Canvas<'_>)) -> Chart {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (size.0 as u32, size.1 as u32)).into_drawing_area();
        let mut canvas = Canvas { area, spots: Vec::new() };
        paint(&mut canvas);
        let _ = canvas.area.present();
        let spots = std::mem::take(&mut canvas.spots);
        drop(canvas);
        Chart { svg, size, spots }
    }

    fn fill(&self, [x, y, width, height]: [i32; 4], colour: RGBColor) {
        let _ = self.area.draw(&Rectangle::new([(x, y), (x + width, y + height)], colour.filled()));
    }

    fn line(&self, from: (i32, i32), to: (i32, i32)) {
        let _ = self.area.draw(&PathElement::new([from, to], GRID));
    }

    fn text(&self, words: &str, at: (i32, i32), anchor: HPos) {
        let style = ("sans-serif", 15).into_font().color(&TEXT).pos(Pos::new(anchor, VPos::Center));
        let _ = self.area.draw_text(words, &style, at);
    }
}
