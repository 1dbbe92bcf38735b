//! Where the value of a `${...}` comes from.

use std::fs;

use refmq_config::{Options, Source, load};

use crate::xml;

const PROPERTIES: &str =
    "both = file\nkey: both\nnested=<${both}>\nloop=${loop}\nactivemq.data=file";

/// What `value` becomes under a configurer that reads `file`, or why it is refused.
fn resolve(file: &str, value: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.properties"), PROPERTIES).unwrap();
    let text = xml(&format!(
        r#"<beans>
          <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
            <property name="locations"><list><value>{file}</value></list></property>
            <property name="properties"><props><prop key="inline">prop</prop></props></property>
          </bean>
          <broker brokerName="{value}" persistent="false"/>
        </beans>"#
    ));
    let environment = [("both", "variable"), ("only", "variable")];
    let options = Options {
        data: Some("given".into()),
        environment: environment.map(|(name, value)| (name.into(), value.into())).into(),
        property_files: true,
    };
    match load(&Source::new(directory.path().join("a.xml"), text), &options) {
        Ok(settings) => settings.broker.name,
        Err(refusal) => refusal.0[0].message.clone(),
    }
}

#[test]
fn a_property_file_comes_before_the_environment() {
    for (value, expected) in [
        ("${both}-${only}-${inline}", "file-variable-prop"),
        ("${nested} ${${key}}", "<file> file"),
        ("${unset:a:b} ${unset:${only}} ${only:unused}", "a:b variable variable"),
        ("${activemq.data}", "given"),
        ("${open", "${open"),
        ("${unset}", "`${unset}` has no value"),
        ("${loop}", "this expands more than 64 placeholders"),
    ] {
        assert_eq!(resolve("file:${activemq.conf}/a.properties", value), expected);
    }
    assert_eq!(resolve("classpath:a.properties", "${both}"), "file");
}

#[test]
fn a_default_is_not_trusted_while_a_property_file_is_missing() {
    assert_eq!(resolve("missing.properties", "${only}"), "variable");
    assert_eq!(
        resolve("missing.properties", "${unset:default}"),
        "`brokerName` may be set by a property file that could not be read"
    );
}
