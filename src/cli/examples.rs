//! The examples that end the help of each command.

pub const OVERVIEW: &str = "\
Examples:
  # Show the SecretSources in the namespace shop
  secretsource status -n shop

  # Show the flags and examples of one command
  secretsource rotate --help";

pub const RUN: &str = "\
Examples:
  # Run one controller on your own machine, for one namespace. In a cluster, the Helm chart runs this command.
  secretsource run --watch-namespace shop --leader-election=false --log-format text";

pub const STATUS: &str = "\
Examples:
  # Show one SecretSource in detail
  secretsource status web -n shop

  # Find the certificates and Vault leases that expire within 30 days, in all namespaces
  secretsource status -A --expiring 30d";

pub const ROTATE: &str = "\
Examples:
  # Replace the CAs and certificates of the SecretSource web, and wait until the new certificates are published
  secretsource rotate web -n shop --wait

  # Replace only the password in the source named session
  secretsource rotate web -n shop --source session";

pub const REFRESH: &str = "\
Examples:
  # Read the sources of the SecretSource web again
  secretsource refresh web -n shop

  # After you change a secret in Vault, update every Secret that uses it and wait for the result
  secretsource refresh --reads secret/shop/db --wait";

pub const DIFF: &str = "\
Examples:
  # Show what an edited SecretSource would change. The exit code is 1 if anything would change or fail.
  secretsource diff web.yaml -n shop

  # Do the same for the output of kustomize
  kustomize build . | secretsource diff -";

pub const RENDER: &str = "\
Examples:
  # Try the templates in web.yaml with the sample values in samples.yaml
  secretsource render web.yaml --values samples.yaml";

pub const CHECK: &str = "\
Examples:
  # Check every manifest in a folder. The exit code is 1 if there is a finding.
  secretsource check manifests/

  # Check what a Helm chart renders
  helm template shop ./chart | secretsource check -";

pub const MIGRATE: &str = "\
Examples:
  # Write a Component for a chart that you have not installed yet
  secretsource migrate --chart ./chart -f values.yaml -n shop --out secrets

  # Do the same for a running release, and store the secrets from its values in Vault
  secretsource migrate --chart ./chart --release shop -f values.yaml -n shop --out secrets --existing --push";

pub const CRDS: &str = "\
Examples:
  # Install the CustomResourceDefinitions without Helm
  secretsource crds | kubectl apply --server-side -f -";

pub const COMPLETIONS: &str = "\
Examples:
  # Turn on completion in the current bash session
  source <(secretsource completions bash)";
