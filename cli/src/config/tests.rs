use std::path::Path;

use super::*;

fn read(text: &str, env: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let env =
        |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    Config::read(Input { path: Path::new("a.toml"), text, env: &env })
}

fn mistake(text: &str, env: &[(&str, &str)]) -> String {
    read(text, env).err().expect(text).to_string()
}

#[test]
fn the_environment_beats_the_file_for_scalars_lists_and_limits() {
    let text = "name = '${UNSET}'\nallowed_hosts = ['a']\nconsole = false\n\
        [limits]\npage_size = 5\ndrain_ms = 1_500\nper_tenant.streams = 7";
    let env = [
        ("MCPCAST_NAME", "env"),
        ("MCPCAST_ALLOWED_HOSTS", "b, c"),
        ("MCPCAST_CONSOLE", ""),
        ("MCPCAST_LIMITS_PAGE_SIZE", "9"),
        ("MCPCAST_LIMITS_PER_SUBJECT_STREAMS", "3"),
    ];
    let Config { name, allowed_hosts, console, limits, .. } = read(text, &env).unwrap();
    assert_eq!((&*name, allowed_hosts, console), ("env", vec!["b".into(), "c".into()], false));
    assert_eq!((limits.page_size, limits.drain), (9, Duration::from_millis(1500)));
    assert_eq!((limits.per_subject.streams, limits.per_tenant.streams), (3, 7));
}

#[test]
fn a_mistake_names_its_line_and_key_and_never_a_secret() {
    for (text, expected) in [
        ("\nlisen = 's3cret'", "line 2, `lisen`: unknown key; did you mean `listen`?"),
        ("\npublish_token = s3cret", "line 2, `publish_token`"),
        ("publish_token = \"s3cret", "line 1, `publish_token`"),
        ("publish_token = ['s3cret']", "line 1, `publish_token`: must be a single value"),
        ("anonymous = 's3cret'", "line 1, `anonymous`: must be true or false"),
        ("redis = 'redis://:s3cret@${HOST}'", "line 1, `redis`: the environment variable HOST"),
        ("[limits]\ndrain_ms = '5s'", "line 2, `limits.drain_ms`: must be a whole number"),
        ("[limits]\npage_size = 0", "line 2, `limits.page_size`: must be more than 0"),
        ("\nallowed_origins = ['example.com']", "line 2, `allowed_origins`: each must be a URL"),
        ("allowed_origins = ['https://a:s3cret@h']", "line 1, `allowed_origins`"),
        ("allowed_hosts = ['https://h']", "line 1, `allowed_hosts`: each must be a name"),
        ("public_url = 'https://a:s3cret@h'", "line 1, `public_url`"),
        ("redis = 'http://:s3cret@h'", "line 1, `redis`"),
        ("prefix = 'a{b}'", "line 1, `prefix`"),
        ("[[resource]]\nscopes = ['a b']", "line 2, `resource.scopes`"),
        ("[[upstream]]\nproxy = 'socks5://a:s3cret@h'", "line 2, `upstream.proxy`"),
        ("[[upstream]]\nmax_requests = 0", "line 2, `upstream.max_requests`"),
        ("[token]\nsecret = 's3cret'", "line 1, `token`: must be written as [[token]]"),
        ("\n[[token]]\nsecret = 's3cret'", "line 2, `token.subject`: is missing"),
        ("[[token]]\nsecrte = 's3cret'", "line 2, `token.secrte`: unknown key"),
        (
            "publish_token = 's3cret'\n[[token]]\nsecret = 's3cret'",
            "line 3, `token.secret`: is also",
        ),
        ("[[resource]]\nuri = 'a://b'\ntext = ''\njson = 1", "line 4, `resource.json`"),
        ("[[resource]]\nuri = 'a://{b}'", "line 2, `resource.uri`"),
        ("[[folder]]\npath = 'absent'", "line 2, `folder.path`: absent"),
        (
            "[[upstream]]\nuri = 'a://b'\nurl = 'http://h/{c}?s3cret'",
            "line 3, `upstream.url`: `{c}`",
        ),
        ("[[upstream]]\nheaders.x = \"s3cret\\n.\"", "line 2, `upstream.headers.x`"),
        (
            "[[upstream]]\nuri = 'a://b'\nurl = 'http://h'\ntenant_header = 'x'\ncache_scope = 'public'",
            "line 5, `upstream.cache_scope`",
        ),
    ] {
        let message = mistake(text, &[]);
        assert!(message.starts_with(&format!("a.toml, {expected}")), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
    assert!(mistake("", &[("MCPCAST_LISTEN", "8080")]).starts_with("MCPCAST_LISTEN: must be"));
}

#[test]
fn two_sources_with_one_uri_are_both_named_by_line() {
    let resource = "[[resource]]\nuri = 'a://b'\ntext = ''\n";
    let folder = "[[folder]]\nuri = 'a://'\npath = '.'\n";
    let upstream = |uri| format!("[[upstream]]\nuri = '{uri}'\nurl = 'http://h'\n");
    for text in [
        resource.repeat(2),
        folder.repeat(2),
        resource.to_owned() + &upstream("A://%62"),
        folder.to_owned() + &upstream("a://{+rest}"),
        upstream("a://{x}") + &upstream("a://{y}"),
    ] {
        let message = mistake(&text, &[]);
        assert!(message.starts_with("a.toml, line 5, "), "{message}");
        assert!(message.contains("the other is at a.toml, line 2, "), "{message}");
    }
    assert!(read(&[resource, folder, &upstream("a://{x}")].concat(), &[]).is_ok());
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text =
        "\u{feff}name = 'acme'\r\n[[resource]]\r\nuri = 'a://b'\r\ntext = '''\r\n1\r\n2'''\r\n";
    let config = read(text, &[]).unwrap();
    assert_eq!(config.name, "acme");
    assert!(matches!(&config.resources[0].body, Body::Text(text) if text == "1\n2"));
    assert!(mistake("\u{feff}\r\n\r\nnmae = 1", &[]).contains("line 3, `nmae`"));
}

#[test]
fn only_an_address_that_other_machines_reach_needs_a_decision_on_callers() {
    let exposed = |text| read(text, &[]).unwrap().is_exposed_by_accident();
    assert!(exposed("listen = '0.0.0.0:1'"));
    assert!(exposed("listen = '[::]:1'\npublish_token = 'x'"));
    assert!(!exposed("listen = '[::1]:1'"));
    assert!(!exposed("listen = '0.0.0.0:1'\nanonymous = true"));
    assert!(!exposed("listen = '0.0.0.0:1'\n[[token]]\nsecret = 'x'\nsubject = 'ada'"));
}
