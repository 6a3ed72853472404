//! Where credentials come from: the environment, a profile with its chain of roles, or the machine.
//!
//! The SDK fetches the first credentials, and the roles are assumed here, since the SDK reads neither
//! `mfa_serial` nor `duration_seconds` and gives every session a new name. The files are read anew
//! each time, so that logging in again in another terminal rescues a run.

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::{Profile, ProfileFileCredentialsProvider, ProfileSet};
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use ekshift_core::text::shell_word;

use super::classify;
use super::http::NoAnswer;
use super::role::Role;
use super::settings::{Settings, read_profiles, require_profile};
use crate::backoff::Retry;
use crate::cluster::SESSION_NAME;
use crate::error::root_cause;
use crate::{Error, Result, variable};

/// The first credentials of a chain.
enum Base<'a> {
    Environment,
    Container,
    Instance,
    Keys(Credentials),
    WebIdentity(StaticConfiguration),
    /// One without a role: keys, SSO, `aws login` or a process.
    Profile(&'a Profile),
}

pub async fn credentials(settings: &Settings) -> Result<Credentials> {
    if !settings.has_profile_flag
        && let Some(keys) = Base::Environment.fetch(settings).await?
    {
        return Ok(keys);
    }
    let profiles = read_profiles(&settings.profile).await?;
    require_profile(&profiles, &settings.profile)?;
    if let Some(profile) = profiles.get_profile(&settings.profile) {
        let (base, roles) = chain(&profiles, profile)?;
        if let Some(mut credentials) = base.fetch(settings).await? {
            for role in roles.iter().rev() {
                credentials = role.assume(settings, &credentials).await?;
            }
            return Ok(credentials);
        }
        if !roles.is_empty() {
            return Err(faulty(profile, "names a role, but its source has no credentials"));
        }
    }
    let web_identity = if settings.has_profile_flag { None } else { web_identity_of_environment() };
    for base in web_identity.into_iter().chain([Base::Container, Base::Instance]) {
        if let Some(credentials) = base.fetch(settings).await? {
            return Ok(credentials);
        }
    }
    let advice = "none were found; check --profile, or the AWS_ variables of the environment";
    Err(Error::Credentials(advice.to_owned()))
}

/// The roles come last one first.
fn chain<'a>(profiles: &'a ProfileSet, mut profile: &'a Profile) -> Result<(Base<'a>, Vec<Role>)> {
    let mut roles = Vec::new();
    let mut visited = Vec::new();
    loop {
        // As a source, a profile gives its keys, even if it also names a role.
        if !roles.is_empty()
            && let Some(keys) = keys_of(profile)
        {
            return Ok((Base::Keys(keys), roles));
        }
        if visited.contains(&profile.name()) {
            return Err(faulty(profile, "is its own source, directly or through others"));
        }
        visited.push(profile.name());
        let Some(arn) = profile.get("role_arn") else { return Ok((Base::Profile(profile), roles)) };
        if let Some(file) = profile.get("web_identity_token_file") {
            return Ok((web_identity(file, arn, profile.get("role_session_name")), roles));
        }
        roles.push(role_of(profile, arn)?);
        match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(source), None) => {
                profile = profiles.get_profile(source).ok_or_else(|| {
                    faulty(
                        profile,
                        &format!("has the source_profile {source}, which does not exist"),
                    )
                })?;
            }
            (None, Some(source)) => return Ok((named_source(profile, source)?, roles)),
            _ => return Err(faulty(profile, "needs either source_profile or credential_source")),
        }
    }
}

fn keys_of(profile: &Profile) -> Option<Credentials> {
    let id = profile.get("aws_access_key_id")?;
    let token = profile.get("aws_session_token").map(str::to_owned);
    Some(Credentials::new(id, profile.get("aws_secret_access_key")?, token, None, "profile"))
}

fn role_of(profile: &Profile, arn: &str) -> Result<Role> {
    let seconds = profile.get("duration_seconds").map(str::parse).transpose();
    Ok(Role {
        arn: arn.to_owned(),
        session_name: profile.get("role_session_name").unwrap_or(SESSION_NAME).to_owned(),
        external_id: profile.get("external_id").map(str::to_owned),
        mfa_device: profile.get("mfa_serial").map(str::to_owned),
        seconds: seconds
            .map_err(|_| faulty(profile, "has a duration_seconds that is no number"))?,
    })
}

fn named_source<'a>(profile: &Profile, name: &str) -> Result<Base<'a>> {
    match name.to_lowercase().as_str() {
        "environment" => Ok(Base::Environment),
        "ecscontainer" => Ok(Base::Container),
        "ec2instancemetadata" => Ok(Base::Instance),
        _ => Err(faulty(
            profile,
            "has a credential_source that is none of Environment, EcsContainer and Ec2InstanceMetadata",
        )),
    }
}

fn web_identity<'a>(file: &str, role: &str, session_name: Option<&str>) -> Base<'a> {
    Base::WebIdentity(StaticConfiguration {
        web_identity_token_file: file.into(),
        role_arn: role.to_owned(),
        session_name: session_name.unwrap_or(SESSION_NAME).to_owned(),
    })
}

fn web_identity_of_environment<'a>() -> Option<Base<'a>> {
    let file = variable("AWS_WEB_IDENTITY_TOKEN_FILE")?;
    Some(web_identity(
        &file,
        &variable("AWS_ROLE_ARN")?,
        variable("AWS_ROLE_SESSION_NAME").as_deref(),
    ))
}

fn faulty(profile: &Profile, fault: &str) -> Error {
    Error::Credentials(format!("the profile {} {fault}", profile.name()))
}

impl Base<'_> {
    /// `None` if it is not set up.
    async fn fetch(&self, settings: &Settings) -> Result<Option<Credentials>> {
        let provider = self.provider(settings);
        let attempt = || async {
            match provider.provide_credentials().await {
                Ok(credentials) => Ok(Some(credentials)),
                Err(CredentialsError::CredentialsNotLoaded(_)) => Ok(None),
                Err(error) if classify::find::<NoAnswer>(&error).is_some() => {
                    Err(classify::no_reply_from_aws("the request for credentials", &error))
                }
                Err(error) => {
                    Err((Error::Credentials(self.explain(&root_cause(&error))), Retry::Never))
                }
            }
        };
        settings.pace.run("AWS credentials", attempt).await
    }

    fn provider(&self, settings: &Settings) -> SharedCredentialsProvider {
        let config = settings.provider_config();
        match self {
            Self::Environment => {
                SharedCredentialsProvider::new(EnvironmentVariableCredentialsProvider::new())
            }
            Self::Container => SharedCredentialsProvider::new(
                EcsCredentialsProvider::builder().configure(&config).build(),
            ),
            Self::Instance => SharedCredentialsProvider::new(
                ImdsCredentialsProvider::builder().configure(&config).build(),
            ),
            Self::Keys(keys) => SharedCredentialsProvider::new(keys.clone()),
            Self::WebIdentity(identity) => {
                let builder = WebIdentityTokenCredentialsProvider::builder().configure(&config);
                SharedCredentialsProvider::new(
                    builder.static_configuration(identity.clone()).build(),
                )
            }
            Self::Profile(profile) => {
                let builder = ProfileFileCredentialsProvider::builder().configure(&config);
                SharedCredentialsProvider::new(builder.profile_name(profile.name()).build())
            }
        }
    }

    fn explain(&self, cause: &str) -> String {
        match self {
            Self::Profile(profile) => {
                let name = shell_word(profile.name());
                match login_command(profile) {
                    Some(command) => format!(
                        "the profile {name} is not logged in ({cause}). Run:\n  {command} --profile {name}"
                    ),
                    None => format!("the profile {name} gave none: {cause}"),
                }
            }
            Self::WebIdentity(identity) => format!(
                "cannot assume {} with the web identity token in {}: {cause}",
                identity.role_arn,
                identity.web_identity_token_file.display()
            ),
            Self::Environment | Self::Container | Self::Instance | Self::Keys(_) => {
                cause.to_owned()
            }
        }
    }
}

fn login_command(profile: &Profile) -> Option<&'static str> {
    if profile.get("sso_session").or(profile.get("sso_start_url")).is_some() {
        Some("aws sso login")
    } else {
        profile.get("login_session").and(Some("aws login"))
    }
}
