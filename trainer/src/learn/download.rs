//! Pretrained backbones from Hugging Face.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tomatobot::process::cache_folder;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::files::replace;

/// The repository's `model.safetensors`, fetched once into the cache that `./run` uses too.
///
/// This is one plain request because hf-hub insists on headers that mirrors leave out of ranged replies.
pub fn download(repository: &str) -> Result<PathBuf> {
    let cache = cache_folder()?.join("backbones");
    let path = cache.join(format!("{}.safetensors", repository.replace('/', "--")));
    if !path.exists() {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        eprintln!("downloading {repository}");
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let agent = Agent::config_builder()
            .tls_config(tls)
            .timeout_per_read(Some(Duration::from_secs(300)))
            .build()
            .new_agent();
        let reply = agent.get(&format!("{endpoint}/{repository}/resolve/main/model.safetensors")).call();
        let reply =
            reply.map_err(|error| anyhow!("cannot download {repository} (--backbone takes a copy): {error}"))?;
        std::fs::create_dir_all(&cache)?;
        replace(&path, |path| {
            Ok(std::io::copy(&mut reply.into_body().into_reader(), &mut File::create(path)?).map(drop)?)
        })?;
    }
    Ok(path)
}
