//! Drives headless Chromium through its DevTools pipe, with real clicks and key presses.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

pub const WIDE_PX: u32 = 1280;
pub const NARROW_PX: u32 = 390;
pub const HEIGHT_PX: u32 = 800;

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

pub struct Browser {
    chromium: Child,
    answers: BufReader<ChildStdout>,
    tab: Option<Value>,
    /// Events that have come since the page was opened.
    events: Vec<Value>,
    _profile: Folder,
}

impl Browser {
    pub fn start() -> Option<Self> {
        let program = std::env::var("TEST_CHROMIUM").unwrap_or("chromium".into());
        if !works(&program, &["--version"]) {
            return skip("chromium");
        }
        let profile = Folder::new();
        let mut chromium = Command::new("sh")
            .args(["-c", "exec timeout 300 \"$@\" 3<&0 4>&1 >/dev/null 2>&1"])
            .args(["sh", &program])
            .args(FLAGS)
            // Chromium will not start as root with its sandbox.
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--no-sandbox"),
            )
            .arg(format!("--user-data-dir={}", profile.path("").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut browser = Self {
            answers: BufReader::new(chromium.stdout.take().unwrap()),
            chromium,
            tab: None,
            events: Vec::new(),
            _profile: profile,
        };
        let target = browser.ask("Target.createTarget", json!({"url": "about:blank"}));
        let target = json!({"targetId": target["targetId"], "flatten": true});
        browser.tab = Some(browser.ask("Target.attachToTarget", target)["sessionId"].take());
        browser.ask("Page.enable", json!({}));
        browser.ask("Runtime.enable", json!({}));
        browser.ask(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        );
        Some(browser)
    }

    /// Opens the file, and defines the helpers of `page.js`.
    pub fn open(&mut self, page: &Path, width_px: u32) {
        self.resize(width_px);
        self.events.clear();
        let url = format!("file://{}", page.display());
        self.ask("Page.navigate", json!({"url": url}));
        while !(self.events.iter()).any(|event| event["method"] == "Page.loadEventFired") {
            self.receive();
        }
        self.eval(include_str!("page.js"));
    }

    pub fn resize(&mut self, width_px: u32) {
        let screen = json!({"width": width_px, "height": HEIGHT_PX, "deviceScaleFactor": 1, "mobile": false});
        self.ask("Emulation.setDeviceMetricsOverride", screen);
    }

    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let script = json!({"expression": script, "returnByValue": true});
        let mut answer = self.ask("Runtime.evaluate", script);
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// `place` is a script that gives `[x, y]`.
    pub fn hover(&mut self, place: &str) {
        self.mouse(place, &["mouseMoved"]);
    }

    pub fn click(&mut self, place: &str) {
        self.mouse(place, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    fn mouse(&mut self, place: &str, kinds: &[&str]) {
        let place = self.eval(place);
        for &kind in kinds {
            let button = if kind == "mouseMoved" { "none" } else { "left" };
            let event = json!({"type": kind, "x": place[0], "y": place[1], "button": button, "clickCount": 1});
            self.ask("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.ask("Input.dispatchKeyEvent", event);
        }
    }

    #[track_caller]
    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": parameters});
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        let requests = self.chromium.stdin.as_mut().unwrap();
        requests
            .write_all(format!("{request}\0").as_bytes())
            .unwrap();
        loop {
            if let Some(mut answer) = self.receive() {
                assert!(answer["error"].is_null(), "{method}: {answer}");
                return answer["result"].take();
            }
        }
    }

    /// An answer, or `None` for an event. An error in the page's own script fails the test.
    fn receive(&mut self) -> Option<Value> {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium ended");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        assert_ne!(message["method"], "Runtime.exceptionThrown", "{message}");
        if message["id"].is_null() {
            self.events.push(message);
            return None;
        }
        Some(message)
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        self.chromium.wait().unwrap();
    }
}
