//! The engines that hand out credentials, and the leases on them.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    material::{Fields, Hidden},
    model::{
        Values,
        state::{Grant, LeaseRef},
        tasks::*,
    },
};

pub const TTL: SignedDuration = SignedDuration::from_mins(20);
const MAX_TTL: SignedDuration = SignedDuration::from_mins(45);
/// A lease ends with the token that made it. Here each lease has a token of its own.
const TOKEN_PERIOD: SignedDuration = SignedDuration::from_mins(30);
/// No multiple of the refresh interval, so that no refresh finds a new password by luck.
const ROTATION_PERIOD: SignedDuration = SignedDuration::from_mins(187);
/// Vault looks this often for static roles that are due. Here a read also makes it look.
const ROTATION_TICK: SignedDuration = SignedDuration::from_secs(5);

/// The kinds of path that a `vaultLease` source can name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A GET with a lease that can be renewed up to `MAX_TTL`.
    Database,
    /// A POST with a lease that cannot be renewed.
    Sts,
    /// A GET without a lease. It gives the same password until Vault rotates it, and a `ttl` that counts down to that.
    Static,
    /// A POST without a lease, whose reply has an `expiration`.
    Certificate,
    /// A POST without a lease or an end.
    DataKey,
}

impl Role {
    /// One that is listed twice is picked twice as often.
    pub const CHOICES: [Self; 8] = [
        Self::Database,
        Self::Database,
        Self::Database,
        Self::Database,
        Self::Sts,
        Self::Static,
        Self::Certificate,
        Self::DataKey,
    ];

    pub fn path(self) -> &'static str {
        match self {
            Self::Database => "database/creds/app",
            Self::Sts => "aws/sts/app",
            Self::Static => "database/static-creds/app",
            Self::Certificate => "pki/issue/app",
            Self::DataKey => "transit/datakey/plaintext/app",
        }
    }

    pub fn is_post(self) -> bool {
        matches!(self, Self::Sts | Self::Certificate | Self::DataKey)
    }

    pub fn has_lease(self) -> bool {
        matches!(self, Self::Database | Self::Sts)
    }

    pub fn expires(self) -> bool {
        self != Self::DataKey
    }
}

/// One set of credentials. It is known by its number, which is its place in [`Leases::issued`].
#[derive(Clone)]
pub struct Credential {
    pub role: Role,
    issued_at: Timestamp,
    /// The end of its lease or of its token, whichever is first.
    pub ends: Option<Timestamp>,
    token_ends: Timestamp,
    /// A renewal has given less than `TTL`.
    pub was_cut_short: bool,
    pub is_revoked: bool,
}

impl Credential {
    pub fn is_alive(&self, now: Timestamp) -> bool {
        !self.is_revoked && self.ends.is_none_or(|ends| now < ends)
    }
}

#[derive(Clone, Default)]
pub struct Leases {
    pub issued: Vec<Credential>,
}

/// Which credentials a Secret or a reply holds.
pub fn number_in(fields: &Fields) -> usize {
    str::from_utf8(fields["password"].expose()).unwrap().strip_prefix("leased-").unwrap().parse().unwrap()
}

pub fn number_of(lease: &LeaseRef) -> usize {
    let id = lease.grant.id.as_deref().expect("only credentials with a lease can be looked up, renewed or revoked");
    id.rsplit_once('/').unwrap().1.parse().unwrap()
}

impl Leases {
    pub fn take(&mut self, task: &TakeLease, now: Timestamp) -> Credentials {
        let role = Role::CHOICES.into_iter().find(|role| role.path() == task.path).unwrap();
        assert_eq!(task.body.is_some(), role.is_post(), "{} wants the other method", task.path);
        if let Some(number) = self.static_password() {
            let password = &mut self.issued[number];
            password.is_revoked = role == Role::Static && now >= password.issued_at + ROTATION_PERIOD;
        }
        let number = match self.static_password() {
            Some(number) if role == Role::Static => number,
            _ => self.mint(role, now),
        };
        let mut fields = Fields::from([("password".into(), Hidden::new(format!("leased-{number}")))]);
        if role == Role::Static {
            let left = now.duration_until(self.issued[number].issued_at + ROTATION_PERIOD);
            fields.insert("ttl".into(), Hidden::new(left.as_secs().to_string()));
        }
        if role == Role::Certificate {
            fields.insert("expiration".into(), Hidden::new((now + TTL).as_second().to_string()));
        }
        Credentials { grant: self.grant(number), values: Arc::new(Values::from(fields)) }
    }

    fn mint(&mut self, role: Role, now: Timestamp) -> usize {
        let end = match role {
            Role::Static => now + ROTATION_PERIOD + ROTATION_TICK,
            // A certificate's dates are whole seconds.
            Role::Certificate => Timestamp::from_second((now + TTL).as_second()).unwrap(),
            Role::Database | Role::Sts | Role::DataKey => now + TTL,
        };
        self.issued.push(Credential {
            role,
            issued_at: now,
            ends: role.expires().then_some(end),
            token_ends: now + TOKEN_PERIOD,
            was_cut_short: false,
            is_revoked: false,
        });
        self.issued.len() - 1
    }

    /// The number of the static role's password, if it has been read since it was last rotated.
    pub fn static_password(&self) -> Option<usize> {
        self.issued.iter().position(|credential| credential.role == Role::Static && !credential.is_revoked)
    }

    fn grant(&self, number: usize) -> Grant {
        let Credential { role, issued_at, ends, token_ends, .. } = self.issued[number];
        Grant {
            id: role.has_lease().then(|| format!("{}/{number}", role.path())),
            renewable: role == Role::Database,
            ends: if role == Role::Static { Some(issued_at + ROTATION_PERIOD) } else { ends },
            login: format!("login-{number}"),
            login_ends: role.has_lease().then_some(token_ends),
        }
    }

    pub fn look_up(&self, lease: &LeaseRef, now: Timestamp) -> LeaseCheck {
        if self.issued[number_of(lease)].is_alive(now) { LeaseCheck::Alive } else { LeaseCheck::Gone }
    }

    /// Only the process that logged in can do this, since it alone has the token.
    pub fn renew_token(&mut self, number: usize, now: Timestamp) {
        self.issued[number].token_ends = now + TOKEN_PERIOD;
    }

    /// Without an increment, Vault grants the role's TTL from now, up to the maximum TTL from the time of issue.
    pub fn renew(&mut self, number: usize, now: Timestamp) -> Renewal {
        let credential = &mut self.issued[number];
        if !credential.is_alive(now) {
            return Renewal::Gone;
        }
        if credential.role == Role::Database {
            let ends = (now + TTL).min(credential.issued_at + MAX_TTL).min(credential.token_ends);
            credential.was_cut_short |= ends < now + TTL;
            credential.ends = Some(ends);
        }
        Renewal::Granted(self.grant(number))
    }
}
