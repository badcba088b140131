//! How a series is told from the others: its colour, marker and dashes.

use indexmap::IndexSet;
use serde::Serialize;

use crate::results::StudyResult;

/// Each colour has a shade for a light and for a dark background. They are Okabe and Ito's, then
/// Paul Tol's: both sets are made for
/// colour-blind readers.
const PALETTE: [[&str; 2]; 9] = [
    ["#0072b2", "#3d8fe0"],
    ["#e69f00", "#e69f00"],
    ["#009e73", "#1fb88a"],
    ["#d55e00", "#f0702a"],
    ["#cc79a7", "#cc79a7"],
    ["#56b4e9", "#9ad6f7"],
    ["#222222", "#eeeeee"],
    ["#999933", "#f0e442"],
    ["#882255", "#9c8ce8"],
];
/// Turning the hue by this many degrees never comes back to an earlier one.
const GOLDEN_ANGLE: f64 = 137.508;
const DASHES: [&[u8]; 4] = [&[], &[7, 4], &[2, 3], &[9, 3, 2, 3]];

/// The names are those of Chart.js.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Marker {
    Circle,
    Rect,
    Triangle,
    RectRot,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Look {
    pub light: String,
    pub dark: String,
    pub marker: Marker,
    /// Lengths of stroke and gap. A solid line has none.
    pub dashes: &'static [u8],
}

impl Look {
    pub fn new(colour: usize, dash: usize) -> Self {
        let [light, dark] = match PALETTE.get(colour) {
            Some(pair) => pair.map(String::from),
            None => {
                let hue = ((colour - PALETTE.len()) as f64 * GOLDEN_ANGLE + 265.0) % 360.0;
                let lightness = [48, 32, 62][colour % 3];
                [lightness, lightness + 18].map(|level| format!("hsl({hue:.1}, 62%, {level}%)"))
            }
        };
        let markers = [Marker::Circle, Marker::Rect, Marker::Triangle, Marker::RectRot];
        Self { light, dark, marker: markers[colour % 4], dashes: DASHES[dash % DASHES.len()] }
    }
}

/// Each target's place in the palette, which is the same in every case.
pub struct Colours<'a>(IndexSet<&'a str>);

impl<'a> Colours<'a> {
    pub fn of(study: &'a StudyResult) -> Self {
        Self(study.targets.iter().map(|summary| summary.target.as_str()).collect())
    }

    pub fn place(&self, target: &str) -> usize {
        self.0.get_index_of(target).unwrap_or_default()
    }

    pub fn light_and_dark(&self, target: &str) -> [String; 2] {
        let Look { light, dark, .. } = Look::new(self.place(target), 0);
        [light, dark]
    }
}
