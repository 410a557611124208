//! bcrypt hashes of passwords.

use std::ops::RangeInclusive;

use ::bcrypt::{HashParts, Version};

use super::{Error, Hidden, because};

const COST: u32 = 10;
/// Candidates are tenant input, and each step in cost doubles the time that checking one takes.
const CANDIDATE_COSTS: RangeInclusive<u32> = 4..=12;
pub const BCRYPT_HASH_BYTES: usize = 60;
const MAX_INPUT_BYTES: usize = 72;
const MAX_FOUND_HASHES: usize = 16;

/// bcrypt ignores what follows the 72nd byte, so a longer input would match others.
pub fn check_bcrypt_input(input: &[u8]) -> Result<(), Error> {
    if input.len() > MAX_INPUT_BYTES {
        return Err(Error(format!("bcrypt takes at most {MAX_INPUT_BYTES} bytes")));
    }
    Ok(())
}

/// The first of `candidates` that is a bcrypt hash of `input`, else a new hash. Slow.
pub fn bcrypt(input: &Hidden, candidates: &[Hidden]) -> Result<Hidden, Error> {
    check_bcrypt_input(input.expose())?;
    for candidate in candidates {
        if let Some(hash) = usable_hash(candidate.expose())
            && ::bcrypt::verify(input.expose(), hash).unwrap_or(false)
        {
            return Ok(candidate.clone());
        }
    }
    let hash = ::bcrypt::hash_with_result(input.expose(), COST).map_err(because("bcrypt failed"))?;
    // `$2a$` is the one prefix that every reader knows, and what Go and Helm write.
    Ok(Hidden::new(hash.format_for_version(Version::TwoA)))
}

/// The bcrypt hashes that stand anywhere in `text`; at most 16.
pub fn find_bcrypt(text: &[u8]) -> Vec<Hidden> {
    text.windows(BCRYPT_HASH_BYTES).filter_map(usable_hash).take(MAX_FOUND_HASHES).map(Hidden::new).collect()
}

/// The bytes as text, if they are a bcrypt hash that is cheap enough to check.
fn usable_hash(bytes: &[u8]) -> Option<&str> {
    let has_known_prefix = matches!(bytes, [b'$', b'2', b'a' | b'b' | b'y', b'$', ..]);
    if !has_known_prefix || bytes.len() != BCRYPT_HASH_BYTES || !bytes.is_ascii() {
        return None;
    }
    let text = str::from_utf8(bytes).ok()?;
    let cost = text.parse::<HashParts>().ok()?.get_cost();
    CANDIDATE_COSTS.contains(&cost).then_some(text)
}
