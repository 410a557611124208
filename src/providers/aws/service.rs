//! The services and actions that we use, as AWS's API reference names them.

use jiff::Timestamp;
use strum::IntoStaticStr;

/// In lower case, the name by which a request is signed, and the start of the service's host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    SecretsManager,
    Ssm,
    Kms,
    Sts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
pub enum Action {
    GetSecretValue,
    GetParameter,
    GetParametersByPath,
    Decrypt,
    AssumeRoleWithWebIdentity,
    GetCallerIdentity,
}

/// The domains of the partitions, by the start of their regions' names.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

/// The JSON protocol gives a time as seconds since 1970, with a fraction.
pub fn timestamp(seconds: f64) -> Option<Timestamp> {
    Timestamp::from_second(seconds as i64).ok()
}

impl Service {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn endpoint(self, region: &str) -> String {
        let partition = DOMAINS.iter().find(|(start, _)| region.starts_with(start));
        format!("https://{}.{region}.{}/", self.name(), partition.map_or("amazonaws.com", |(_, domain)| domain))
    }
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn service(self) -> Service {
        match self {
            Self::GetSecretValue => Service::SecretsManager,
            Self::GetParameter | Self::GetParametersByPath => Service::Ssm,
            Self::Decrypt => Service::Kms,
            Self::AssumeRoleWithWebIdentity | Self::GetCallerIdentity => Service::Sts,
        }
    }

    /// The value of `X-Amz-Target`. `None` for STS, which takes a form and answers in XML.
    pub fn target(self) -> Option<String> {
        let prefix = match self.service() {
            Service::SecretsManager => "secretsmanager",
            Service::Ssm => "AmazonSSM",
            Service::Kms => "TrentService",
            Service::Sts => return None,
        };
        Some(format!("{prefix}.{}", self.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_has_its_host_in_the_partition_of_the_region() {
        for (service, region, endpoint) in [
            (Service::SecretsManager, "eu-west-1", "https://secretsmanager.eu-west-1.amazonaws.com/"),
            (Service::Sts, "us-gov-west-1", "https://sts.us-gov-west-1.amazonaws.com/"),
            (Service::Ssm, "cn-north-1", "https://ssm.cn-north-1.amazonaws.com.cn/"),
            (Service::Kms, "us-isob-east-1", "https://kms.us-isob-east-1.sc2s.sgov.gov/"),
        ] {
            assert_eq!(service.endpoint(region), endpoint);
        }
    }
}
