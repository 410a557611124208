//! Getting Vault tokens, and keeping them alive.
//!
//! Each identity has an [`Authenticator`], which decides when to log in. The connection's [`LoginMethod`] says how.
//! One [`TokenManager`] renews and revokes the [`Token`]s of all identities.

mod account;
mod authenticator;
mod login;
mod methods;
mod pauses;
mod token;
mod token_manager;
mod uses;
mod validity;

pub use self::{
    account::Account,
    authenticator::Authenticator,
    login::Login,
    methods::{LoginMethod, Tenancy, login_method, personal_method},
    token::{Token, expiry, token_header},
    token_manager::TokenManager,
    validity::shows_invalid_token,
};
