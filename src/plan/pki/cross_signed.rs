//! Cross-signed certificates, by which a client that trusts only another root accepts a chain too.

use jiff::Timestamp;

use crate::{
    material::Certificate,
    model::state::{Chain, State},
};

/// Together these bound the signatures that are checked, whatever the pool holds.
const LONGEST_CHAIN: usize = 16;
const MOST_CANDIDATES: usize = 32;

/// `chain`, followed by the certificates in `pool` that lead from it to other roots and have not expired.
pub fn complete(chain: &Chain, pool: &[Certificate], now: Timestamp) -> Chain {
    let direct = chain.first().path(&[chain.all(), pool].concat());
    // One that a CA of the direct path has signed is a renewed copy, or leads back to our own root.
    let leads_elsewhere = |other: &Certificate| !direct.iter().chain([other]).any(|issuer| other.issued_by(issuer));

    let mut reached = direct.clone();
    let mut place = 0;
    while let Some(current) = reached.get(place).cloned() {
        let is_off_the_path = place >= direct.len();
        let is_related =
            |other: &&Certificate| other.is_same_ca(&current) || (is_off_the_path && current.issued_by(other));
        for other in pool.iter().filter(is_related).take(MOST_CANDIDATES) {
            let is_new = reached.len() < LONGEST_CHAIN && !reached.contains(other);
            if is_new && other.not_after() > now && leads_elsewhere(other) {
                reached.push(other.clone());
            }
        }
        place += 1;
    }
    reached.retain(|found| !direct.contains(found) && !chain.all().contains(found));
    chain.with(&reached)
}

/// Gives the certificates below a root source what its CA has gained since they were issued. They keep their keys.
///
/// A certificate that lacks only older cross-signed ones was adopted like that, or stored by version 0.1. It has worked
/// without them, and a change would restart its workloads.
pub fn hand_down(state: &mut State, root: &str, now: Timestamp) {
    let Some(authority) = state.authorities.get(root) else { return };
    let above = authority.active.pair.chain.all();
    if above.len() == 1 {
        return;
    }
    for issued in state.issued.values_mut().filter(|issued| issued.is_under(root)) {
        let pool = [above, std::slice::from_ref(&issued.anchor)].concat();
        let chain = &issued.pair.chain;
        let completed = complete(chain, &pool, now);
        let mut added = completed.all().iter().filter(|found| !chain.all().contains(found));
        if added.any(|cross_signed| cross_signed.not_before() >= chain.first().not_before()) {
            issued.pair.chain = completed;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        material::{self, Algorithm, PrivateKey, Profile},
        plan::fixture::{NOW, at},
    };

    #[test]
    fn a_chain_gains_what_leads_to_another_root_and_nothing_else() {
        let names = ["old", "bridge", "new", "middle", "leaf"];
        let keys = names.map(|_| PrivateKey::generate(Algorithm::EcdsaP256).unwrap());
        let key = |name: &str| &keys[names.iter().position(|known| *known == name).unwrap()];
        let certify = |name: &str, end: i64, issuer: Option<(&Certificate, &PrivateKey)>| {
            let profile = Profile { is_ca: name != "leaf", common_name: name.into(), ..Profile::default() };
            material::issue(&profile, key(name), at(-3600), at(end), issuer).unwrap()
        };
        let signed = |name: &str, by: &str, end: i64| certify(name, end, Some((&certify(by, 60, None), key(by))));
        let (old, new) = (certify("old", 60, None), certify("new", 60, None));
        let (leaf, middle) = (signed("leaf", "middle", 60), signed("middle", "new", 60));
        let chain = Chain::new(leaf, [middle.clone()]);

        // Each row: further certificates in the pool, as subject, issuer and end, and whether they are added.
        let cases: [(&[_], bool); 7] = [
            (&[("new", "old", 60)], true),
            (&[("middle", "old", 60)], true),
            (&[("new", "bridge", 60), ("bridge", "old", 60)], true),
            (&[("new", "old", -1)], false),
            (&[("old", "new", 60)], false),
            (&[("middle", "new", 90)], false),
            (&[("new", "new", 90), ("bridge", "old", 60)], false),
        ];
        for (row, (further, are_added)) in cases.into_iter().enumerate() {
            let further: Vec<_> = further.iter().map(|(name, by, end)| signed(name, by, *end)).collect();
            let pool = [&[middle.clone(), new.clone(), old.clone()], further.as_slice()].concat();
            let completed = complete(&chain, &pool, NOW);
            assert_eq!(completed, if are_added { chain.with(&further) } else { chain.clone() }, "row {row}");
            assert_eq!(complete(&completed, &pool, NOW), completed, "row {row}");
            assert_eq!(Chain::parse(completed.text().expose()).unwrap(), completed, "row {row}");
        }
    }
}
