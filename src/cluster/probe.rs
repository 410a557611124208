//! `verify`: which certificates the Pods behind a Service serve.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Service, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::api::ListParams;
use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use serde::Deserialize;
use tokio::net::TcpStream;

use super::{
    Cluster, Failure, Resource,
    pods::Pod,
    request::{Collection, Detail},
};
use crate::{
    material::Certificate,
    model::{ServicePort, tasks::Served},
};

const DEADLINE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 16;

/// A Pod behind a Service.
struct Endpoint {
    pod: String,
    /// `None` if the Pod has no address yet.
    address: Option<SocketAddr>,
}

/// A Service without its metadata, which can take many times its text once it is parsed.
#[derive(Deserialize)]
struct SpecOnly {
    spec: Option<ServiceSpec>,
}

impl Cluster {
    /// Dials each running Pod, ready or not, that the Service's selector matches, and nothing else.
    pub async fn probe(&self, target: &ServicePort) -> Result<Vec<Served>, Failure> {
        let endpoints = self.endpoints(target).await?;
        let server_name = target.server_name();
        let visit = |Endpoint { pod, address }| {
            let server_name = server_name.clone();
            async move { Served { pod, chain: served_chain(address, server_name).await } }
        };
        Ok(stream::iter(endpoints).map(visit).buffered(AT_ONCE).collect().await)
    }

    async fn endpoints(&self, target: &ServicePort) -> Result<Vec<Endpoint>, Failure> {
        let services = Collection::new(Resource::builtin::<Service>(), &target.namespace);
        let service: Option<SpecOnly> = self.find(services.get(&target.name)).await?;
        let spec = service.and_then(|service| service.spec).unwrap_or_default();
        let selector: Vec<_> =
            spec.selector.iter().flatten().map(|(label, value)| format!("{label}={value}")).collect();
        if selector.is_empty() {
            return Ok(Vec::new());
        }
        let port =
            spec.ports.into_iter().flatten().find(|port| port.port == target.port).and_then(|port| port.target_port);
        let port = port.unwrap_or(IntOrString::Int(target.port));

        let params = ListParams::default().fields("status.phase=Running").labels(&selector.join(","));
        let mut endpoints = Vec::new();
        let visit = |pod| {
            if let Some(endpoint) = endpoint(pod, &port) {
                endpoints.push(endpoint);
            }
        };
        self.visit_pods(&target.namespace, params, Detail::Whole, visit).await?;
        Ok(endpoints)
    }
}

/// `None` for a Pod without the named port, which the Service sends nothing to.
fn endpoint(pod: Pod, port: &IntOrString) -> Option<Endpoint> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
            let mut ports = containers.flat_map(|container| &container.ports);
            ports.find(|port| port.name.as_ref() == Some(name))?.container_port
        }
    };
    Some(Endpoint { address: address(&pod, number), pod: pod.metadata.name })
}

fn address(pod: &Pod, port: i32) -> Option<SocketAddr> {
    let ip: IpAddr = pod.status.pod_ip.parse().ok()?;
    Some(SocketAddr::new(ip, port.try_into().ok()?))
}

async fn served_chain(address: Option<SocketAddr>, name: String) -> Option<Vec<Certificate>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let recorder = Arc::new(ChainRecorder { provider: provider.clone(), chain: OnceLock::new() });
    let config = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().ok()?;
    let config = config.dangerous().with_custom_certificate_verifier(recorder.clone()).with_no_client_auth();
    let handshake = async {
        let stream = TcpStream::connect(address?).await.ok()?;
        tokio_rustls::TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(name).ok()?, stream).await.ok()
    };
    // A server that wants a client certificate ends the handshake, but has shown its own by then.
    let _connection = tokio::time::timeout(DEADLINE, handshake).await;
    recorder.chain.get().cloned().filter(|chain| !chain.is_empty())
}

/// Notes the chain and accepts it. Nothing is sent over the connection; the planner judges the chain.
#[derive(Debug)]
struct ChainRecorder {
    provider: Arc<CryptoProvider>,
    chain: OnceLock<Vec<Certificate>>,
}

impl ServerCertVerifier for ChainRecorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        issuers: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let chain = std::iter::once(leaf).chain(issuers).map_while(|der| Certificate::from_der(der).ok());
        self.chain.get_or_init(|| chain.collect());
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
