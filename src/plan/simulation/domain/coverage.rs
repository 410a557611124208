//! Counts what the schedules brought about, so that a test fails when they no longer reach something.

use std::collections::BTreeMap;

use strum::{EnumIter, IntoEnumIterator};

use super::upsets::Upset;
use crate::{api::Phase, model::domain::votes::Motion};

/// How often the family's own seeds must bring about each upset in each phase, and each situation.
const OFTEN_ENOUGH: usize = 3;

/// Something that takes several steps and upsets to come about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Situation {
    SwitchHeldByMember,
    RetirementHeldByMember,
    SwitchWithoutParty,
    PartyCaughtUp,
    RevocationFinished,
    PlanFromOldAnswer,
    CopyFromOldEdition,
    SigningRefusedForOldRoots,
    LateWriteLanded,
    LateWriteFenced,
}

impl Situation {
    pub fn holding(motion: &Motion) -> Self {
        match motion {
            Motion::Switch => Self::SwitchHeldByMember,
            Motion::Retire(_) => Self::RetirementHeldByMember,
        }
    }
}

#[derive(Default)]
pub struct Coverage {
    pub plans: usize,
    upsets: BTreeMap<(Upset, Phase), usize>,
    situations: BTreeMap<Situation, usize>,
}

impl Coverage {
    pub fn note_upset(&mut self, upset: Upset, phase: Phase) {
        *self.upsets.entry((upset, phase)).or_default() += 1;
    }

    pub fn note(&mut self, situation: Situation) {
        *self.situations.entry(situation).or_default() += 1;
    }

    /// Prints the counts of all runs together, and names those that are too low.
    pub fn too_rare(runs: &[&Self]) -> Vec<String> {
        let mut too_rare = Vec::new();
        println!("{} plans", runs.iter().map(|run| run.plans).sum::<usize>());
        for upset in Upset::iter() {
            let counts: [usize; 3] = [Phase::Idle, Phase::Trusting, Phase::Overlapping]
                .map(|phase| runs.iter().filter_map(|run| run.upsets.get(&(upset, phase))).sum());
            println!("{upset:?}, by phase: {counts:?}");
            if counts.iter().any(|count| *count < OFTEN_ENOUGH) {
                too_rare.push(format!("{upset:?}"));
            }
        }
        for situation in Situation::iter() {
            let count: usize = runs.iter().filter_map(|run| run.situations.get(&situation)).sum();
            println!("{situation:?}: {count}");
            if count < OFTEN_ENOUGH {
                too_rare.push(format!("{situation:?}"));
            }
        }
        too_rare
    }
}
