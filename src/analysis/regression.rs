//! Holds a comparison against `--max-regression`.

use crate::results::{Point, RegressionCheck, Verdict};

/// Finds the points that are slower than the baseline by more than `limit`, a share from 0 to 1.
///
/// `None` if no point has a baseline to be held against.
pub fn check_regression(points: &[Point], limit: f64) -> Option<RegressionCheck> {
    let working: Vec<&Point> = (points.iter())
        .filter(|point| point.verdict == Verdict::Baseline && point.ratio.value.is_some())
        .collect();
    let mut check = RegressionCheck { limit, regressed: Vec::new(), doubtful: Vec::new() };
    let mut compared = false;
    for (index, point) in points.iter().enumerate() {
        let died_alone = point.runs == 0
            && working.iter().any(|base| base.case == point.case && base.level == point.level);
        let ratio = if died_alone { Some(0.0) } else { point.ratio.value };
        let Some(ratio) = ratio.filter(|_| point.verdict != Verdict::Baseline) else { continue };
        compared = true;
        // No noise explains a target without one ok request.
        if ratio == 0.0 || ratio < 1.0 - limit && point.verdict == Verdict::Slower {
            check.regressed.push(index);
        } else if ratio < 1.0 - limit {
            check.doubtful.push(index);
        }
    }
    compared.then_some(check)
}
