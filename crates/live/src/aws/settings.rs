//! What the flags, the environment and the profile say about reaching AWS, read as the AWS CLI does.

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileSet;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;

use super::Options;
use super::http::Http;
use crate::backoff::Pace;
use crate::error::root_cause;
use crate::{Console, Error, Result, variable};

#[derive(Debug)]
pub struct Settings {
    pub profile: String,
    /// A profile that `--profile` names wins over keys in the environment.
    pub has_profile_flag: bool,
    pub region: String,
    pub http: Http,
    pub console: Console,
    /// For the calls that fetch credentials.
    pub pace: Pace,
    config: SdkConfig,
}

impl Settings {
    pub async fn load(options: &Options, pace: Pace) -> Result<Self> {
        let profile = (options.profile.clone())
            .or_else(|| variable("AWS_PROFILE"))
            .or_else(|| variable("AWS_DEFAULT_PROFILE"))
            .unwrap_or_else(|| "default".to_owned());
        // Files that cannot be read are no obstacle to someone whose environment says it all.
        let profiles = read_profiles(&profile).await;
        let of_profile = profiles.as_ref().ok().and_then(|profiles| profiles.get("ca_bundle"));
        let http = Http::new(variable("AWS_CA_BUNDLE").as_deref().or(of_profile))?;
        // `Pace` retries and `Login` remembers credentials, for Kubernetes as for AWS.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .profile_name(&profile)
            .http_client(http.clone())
            .retry_config(RetryConfig::disabled())
            // It would end a call that gets no answer for 5 seconds, which is to be waited out.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .identity_cache(IdentityCache::no_cache())
            .no_credentials();
        if let Some(region) = &options.region {
            loader = loader.region(Region::new(region.clone()));
        }
        let config = loader.load().await;
        let Some(region) = config.region().map(Region::to_string) else {
            require_profile(&profiles?, &profile)?;
            let advice = "no AWS region is set: pass --region or set AWS_REGION";
            return Err(Error::Refused(advice.to_owned()));
        };
        let has_profile_flag = options.profile.is_some();
        let console = options.console.clone();
        Ok(Self { profile, has_profile_flag, region, http, console, pace, config })
    }

    /// The SDK refuses an endpoint of the user's together with FIPS or dual-stack. In the AWS CLI
    /// that endpoint wins.
    pub fn config_of(&self, service: &str) -> SdkConfig {
        match self.own_endpoint(service) {
            Some(_) => self.config.to_builder().use_fips(false).use_dual_stack(false).build(),
            None => self.config.clone(),
        }
    }

    /// For the SDK's providers of credentials.
    pub fn provider_config(&self) -> ProviderConfig {
        let sts = self.config_of("STS");
        ProviderConfig::without_region()
            .with_http_client(self.http.clone())
            .with_behavior_version(sts.behavior_version())
            .with_use_fips(sts.use_fips())
            .with_use_dual_stack(sts.use_dual_stack())
            .with_region(sts.region().cloned())
    }

    fn own_endpoint(&self, service: &str) -> Option<String> {
        let key = ServiceConfigKey::builder().service_id(service);
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok()?;
        let of_service = self.config.service_config().and_then(|config| config.load_config(key));
        of_service.or_else(|| self.config.endpoint_url().map(str::to_owned))
    }

    /// EC2's hosts are named as those of STS are.
    pub async fn ec2_url(&self) -> Result<String> {
        if let Some(own) = self.own_endpoint("EC2") {
            return Ok(own);
        }
        let dual_stack = self.config.use_dual_stack().unwrap_or_default();
        let sts = sts_url(&self.region, self.uses_fips(), dual_stack).await?;
        Ok(sts.replacen("//sts", "//ec2", 1))
    }

    /// The STS that a token for Kubernetes names. It is EKS that calls it, so dual-stack has no say.
    pub async fn token_url(&self) -> Result<String> {
        sts_url(&self.region, self.uses_fips() && self.own_endpoint("STS").is_none(), false).await
    }

    fn uses_fips(&self) -> bool {
        self.config.use_fips().unwrap_or_default()
    }
}

pub async fn read_profiles(selected: &str) -> Result<ProfileSet> {
    let selected = Some(selected.to_owned().into());
    let read =
        aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), selected).await;
    read.map_err(|error| {
        Error::Refused(format!("cannot read the AWS profiles: {}", root_cause(&error)))
    })
}

/// Only `default` may be missing.
pub fn require_profile(profiles: &ProfileSet, name: &str) -> Result<()> {
    if name == "default" || profiles.get_profile(name).is_some() {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "there is no AWS profile {name}; `aws configure list-profiles` lists those that there are"
    )))
}

pub async fn sts_url(region: &str, fips: bool, dual_stack: bool) -> Result<String> {
    let params = Params::builder().region(region).use_fips(fips).use_dual_stack(dual_stack).build();
    let params = params.map_err(|error| no_endpoint(region, &error))?;
    let endpoint = DefaultResolver::new().resolve_endpoint(&params).await;
    Ok(endpoint.map_err(|error| no_endpoint(region, &*error))?.url().to_owned())
}

fn no_endpoint(region: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::Refused(format!(
        "AWS has no endpoint for the region `{region}`: {}; check --region",
        root_cause(error)
    ))
}
