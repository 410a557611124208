//! CAs, certificates, and the rotation of roots.
//!
//! A *root source* is a source at the top of a chain of issuers. Its [`Authority`](crate::model::state::Authority)
//! is the set of roots that its users trust. [`roots`] finds out when a new root is due, and
//! [`issue`] makes the certificates below the active one. [`rotation`] is the state machine whose steps are
//! [`stage`], [`trust`], [`switch`] and [`retire`]. [`gate`] lets only those certificates through that clients
//! accept, and [`copies`] judges those that we do not make.

pub mod copies;
mod copy_member;
mod cross_signed;
mod evidence;
pub mod gate;
pub mod issue;
mod membership;
mod own_member;
pub mod parse;
mod peers;
mod remote;
mod retire;
mod revocation;
pub mod roots;
pub mod rotation;
pub mod settings;
mod sign;
mod signer;
pub mod spare;
mod stage;
mod succession;
mod supplied;
mod switch;
mod trust;
mod urgent;

pub use self::signer::Signer;
