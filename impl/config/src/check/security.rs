//! Authorization that shuts out the clients that it is meant to admit.

use refmq_terms::Destination;
use refmq_terms::config::Right;

use crate::Rule;
use crate::element::{Element, Kind, Namespace};
use crate::finding::Draft;
use crate::read::Reading;

pub(super) fn check(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    let Some(plugins) = reading.element.property("plugins") else { return };
    let Some(plugin) = plugins.property("authorizationPlugin") else { return };
    let may_authenticate =
        |it: &Element| it.namespace == Namespace::Foreign || it.name.contains("Authentication");
    if !plugins.children.iter().any(may_authenticate) {
        drafts.push(
            Rule::NoAuthentication
                .at(&plugin.span, "there is authorization, but no authentication")
                .fix("add a `<simpleAuthenticationPlugin>` or a `<jaasAuthenticationPlugin>`"),
        );
    }
    drafts.extend(advisories(reading, plugin));
}

fn advisories(reading: &Reading<'_>, plugin: &Element) -> Option<Draft> {
    let map = plugin.one("map", "authorizationMap")?;
    let plain = map.descendants().all(|element| {
        element.namespace != Namespace::Foreign
            && element.attributes.iter().all(|it| it.kind == Kind::Literal)
    });
    if !plain || reading.element.flag("advisorySupport") == Some(false) {
        return None;
    }
    let authorization = reading.config.authorization.as_ref()?;
    let topic = Destination::topic("ActiveMQ.Advisory.TempQueue");
    let users = &reading.config.authentication.as_ref()?.users;
    let user =
        users.iter().find(|user| !authorization.allows(&user.groups, Right::Read, &topic))?;
    Some(
        Rule::NoAdvisoryRights
            .at(&map.span, format!("the user `{}` may not read `ActiveMQ.Advisory.>`", user.name))
            .fix(r#"add an entry for topic="ActiveMQ.Advisory.>" that lets every group read, write and admin"#),
    )
}
