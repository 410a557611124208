//! HTTP to Vault. It knows nothing of logins or engines.
//!
//! vaultrs describes the requests wherever it has the endpoint. Its client is not used, because that reads responses
//! of any size, turns numbers into floats, and puts responses into its errors and logs.

mod address;
mod bearer;
mod failure;
mod rate_limit;
mod request;
mod response;
mod settings;
mod tls;
mod transport;

pub use self::{
    bearer::Bearer,
    request::Request,
    response::{Advice, Response, malformed, to_values},
    settings::{CaBundle, ClientCertificate, Settings},
    transport::Transport,
};
pub use crate::providers::json::RawObject;
