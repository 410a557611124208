//! The reasons of conditions and events. Users write alerts against them, so none is ever renamed or removed.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// `docs/troubleshooting/reasons.md` says what each one means.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
pub enum Reason {
    // No fault.
    Published,
    AsExpected,
    Progressing,
    Suspended,
    Usable,
    Unverified,

    // The spec, and the Secrets that it asks for.
    InvalidSpec,
    RefreshFailed,
    KeyMissing,
    DuplicateKey,
    InvalidKey,
    InvalidValue,
    InvalidPair,
    TemplateFailed,
    TooLarge,
    OverBudget,
    SecretMissing,
    ConfigMapMissing,
    SecretRefused,
    AdoptionFailed,
    Conflict,
    ForeignOwner,
    CopyFailed,
    HomeMissing,

    // Certificates and their targets.
    #[strum(serialize = "InvalidCA")]
    InvalidCa,
    InvalidCertificate,
    IssuerExpiring,
    Expired,
    TargetMissing,
    TargetRefused,
    TargetUnwritable,
    NameNotCovered,
    RotationHeld,
    ProbeFailed,

    // The state.
    StateDamaged,
    StateTooNew,
    ValueLost,

    // The API server.
    Contested,
    TooManyWrites,
    Loop,
    Forbidden,
    AdmissionDenied,
    AdmissionFailed,
    WriteRefused,
    WriteUndone,
    ApiServerFailed,

    // Providers and their connections.
    ConnectionMissing,
    InvalidConnection,
    InvalidVaultAuth,
    CredentialMissing,
    CredentialInvalid,
    NotAllowed,
    LoginRefused,
    LoginFailed,
    TokenInvalid,
    PermissionDenied,
    VaultRefused,
    VaultUnavailable,
    VaultFailed,
    AwsRefused,
    AwsUnavailable,
    InvalidFile,
    DecryptionFailed,
    ReplyTooLarge,
    NotFound,
    InvalidPath,
    WrongEngine,
    NoCredentials,
    NotText,
    PersistedValueGone,
    WentBack,

    // Bugs in the controller.
    Internal,
    InvalidRequest,

    // Only in events.
    RootStaged,
    RootSwitched,
    RootRetired,
    RootWithdrawn,
    Reissued,
    Rotated,
    Updated,
    Adopted,
    Restarted,
    StateRecovered,
    StateMoved,
    StartedOver,
    ValueReplaced,
    RequestIgnored,
    RequestRefused,
    RevocationFailed,
    WorkloadMissing,
    WorkloadUnrelated,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
