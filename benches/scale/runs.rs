//! The same figure from several runs.

use std::fmt;

#[derive(Clone)]
pub struct Runs(Vec<f64>);

impl Runs {
    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// Prints the figure beside the most that its median should be.
    pub fn verdict(&self, measure: &str, most: f64, unit: &str) {
        let word = if self.median() <= most { "met   " } else { "MISSED" };
        println!("{word} {measure}: {self}{unit} (at most {most}{unit})");
    }
}

impl FromIterator<f64> for Runs {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        Self(figures)
    }
}

/// The median, and the range if there was more than one run.
impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.2}", self.median())?;
        if let [least, .., most] = self.0[..] {
            write!(f, " [{least:.2} to {most:.2}]")?;
        }
        Ok(())
    }
}
