//! Fewer points for a long line, with the same outline.

/// About one for each pixel of a chart's width.
const STRETCHES: usize = 500;

pub fn is_needed(points: usize) -> bool {
    points > 2 * STRETCHES
}

/// The indexes to draw: of each stretch the lowest, the highest and a gap, so that no spike,
/// dip or outage is lost.
pub fn keep(heights: &[Option<f64>]) -> Vec<usize> {
    if !is_needed(heights.len()) {
        return (0..heights.len()).collect();
    }
    let length = heights.len().div_ceil(STRETCHES);
    let mut kept = vec![0, heights.len() - 1];
    for (stretch, start) in heights.chunks(length).zip((0..).step_by(length)) {
        let known = || (start..).zip(stretch).filter_map(|(index, y)| Some((index, (*y)?)));
        let lowest = known().min_by(|a, b| a.1.total_cmp(&b.1));
        let highest = known().max_by(|a, b| a.1.total_cmp(&b.1));
        kept.extend([lowest, highest].into_iter().flatten().map(|(index, _)| index));
        kept.extend(stretch.iter().position(Option::is_none).map(|gap| start + gap));
    }
    kept.sort_unstable();
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_a_dip_and_a_gap_side_by_side_all_stay() {
        let mut heights = vec![Some(5.0); 86_400];
        heights[40_001..40_004].copy_from_slice(&[Some(900.0), Some(0.0), None]);
        let kept = keep(&heights);
        assert!(kept.len() < 1100 && kept.is_sorted());
        assert!([0, 40_001, 40_002, 40_003, 86_399].iter().all(|index| kept.contains(index)));
    }
}
