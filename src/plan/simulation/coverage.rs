//! Counts what the schedules brought about, so that a test fails when they no longer reach something.

use std::collections::BTreeMap;

use strum::EnumIter;

use super::faults::Upset;
use crate::api::Phase;

/// Something that takes several steps and upsets to come about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Situation {
    LeaseRenewed,
    RenewalCutShort,
    LeaseFoundGone,
    LeaseRevokedByUs,
    CheckAndSetLost,
    RequestHandledElsewhere,
    DeletedVersionRead,
    StalledAfterRestore,
    SignedUnderUnknownRoot,
    PlanFromStaleRead,
    AnswerLostInCrash,
    CallTimedOutAfterItsEffect,
    CallFailedInOutage,
    RootWithdrawn,
    PasswordUndone,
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

    pub fn add(&mut self, other: &Self) {
        self.plans += other.plans;
        for (key, count) in &other.upsets {
            *self.upsets.entry(*key).or_default() += count;
        }
        for (situation, count) in &other.situations {
            *self.situations.entry(*situation).or_default() += count;
        }
    }

    pub fn by_phase(&self, upset: Upset) -> [usize; 3] {
        [Phase::Idle, Phase::Trusting, Phase::Overlapping].map(|phase| *self.upsets.get(&(upset, phase)).unwrap_or(&0))
    }

    pub fn count(&self, situation: Situation) -> usize {
        *self.situations.get(&situation).unwrap_or(&0)
    }
}
