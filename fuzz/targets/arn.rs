//! An ARN is the text that it was read from, and names one principal however it is written.
#![no_main]

use ekshift_core::{Arn, PrincipalId};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(arn) = text.parse::<Arn>() else { return };
    let parts = [arn.partition(), arn.service(), arn.region(), arn.account(), arn.resource()];
    assert_eq!(format!("arn:{}", parts.join(":")), text);

    let canonical = arn.canonical();
    assert_eq!(canonical.as_str().parse(), Ok(canonical.clone()));
    assert_eq!(canonical.canonical(), canonical);
    assert_eq!(PrincipalId::of(&canonical), PrincipalId::of(&arn));
});
