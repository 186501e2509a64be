import { words } from "../lib/i18n.js";
import { Icon } from "../lib/icons.js";
import { oneTap } from "../lib/taps.js";
import { Button, html, useEffect, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { CommandList, commandsLike } from "./commands.js";
import { Uploads, useUploads } from "./uploads.js";

const MODES = { queue: {}, steer: { steer: true }, interrupt: { level: 1 } };

const t = words({
  message: ["Message", "消息"],
  placeholder: ["Write a message, or / for commands", "输入消息，或输入 / 查看命令"],
  attach: ["Attach files", "添加附件"],
  send: ["Send", "发送"],
  stop: ["Stop", "停止"],
  mode: ["While Wakeful works", "Wakeful 忙碌时"],
  queue: ["Queue", "排队"],
  steer: ["Steer", "补充"],
  interrupt: ["Interrupt", "打断"],
  queueHint: ["Waits its turn", "按顺序等待处理"],
  steerHint: ["Joins the running task", "并入当前任务"],
  interruptHint: ["Goes first, then the task resumes", "先处理这条，再继续原任务"],
});

const drafts = new WeakMap(); // by `me` and topic, so that a draft outlasts a look elsewhere, but not a sign-out
const draftsOf = (me) => drafts.get(me) ?? drafts.set(me, new Map()).get(me);
const hasKeyboard = () => matchMedia("(hover: hover)").matches;

function Modes({ mode, onChange }) {
  const option = (name) => html`
    <label title=${t(`${name}Hint`)}>
      <input type="radio" name="mode" checked=${name === mode} onChange=${() => onChange(name)} />${t(name)}
    </label>
  `;
  return html`
    <div class="modes" role="radiogroup" aria-label=${t("mode")}>${Object.keys(MODES).map(option)}</div>
    <small class="muted mode-hint">${t(`${mode}Hint`)}</small>
  `;
}

function AttachButton({ onFiles }) {
  const picker = useRef();
  function pick({ target }) {
    onFiles(target.files);
    target.value = "";
  }
  return html`
    <input ref=${picker} type="file" multiple hidden onChange=${pick} />
    <${Button} kind="quiet" class="square" title=${t("attach")} aria-label=${t("attach")}
      onClick=${() => picker.current.click()}><${Icon} name="attach" /><//>
  `;
}

export function Composer({ me, topic, isWorking, onSend, onStop }) {
  const [text, setText] = useState(draftsOf(me).get(topic) ?? "");
  const [mode, setMode] = useState("queue");
  const [position, setPosition] = useState(0);
  const uploads = useUploads();
  const box = useRef();
  const commands = commandsLike(text, me.user === null);
  const command = commands.at(position % commands.length);
  const references = uploads.items.map((item) => item.reference);
  const isReady = (text.trim() || references.length > 0) && references.every(Boolean);

  useEffect(() => void (hasKeyboard() && box.current.focus()), []);
  useLayoutEffect(() => {
    draftsOf(me).set(topic, text);
    setPosition(0);
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  async function submit(event) {
    event.preventDefault();
    if (!isReady) return;
    setText("");
    setMode("queue");
    uploads.replace([]);
    const isAccepted = await onSend([text.trim(), ...references].join("\n").trim(), isWorking ? MODES[mode] : {});
    if (isAccepted || draftsOf(me).get(topic)) return;
    draftsOf(me).set(topic, text); // this box may be gone by now
    setText(text);
    uploads.replace(uploads.items);
  }

  function complete(name) {
    setText(`/${name} `);
    box.current.focus();
  }

  function onKeyDown(event) {
    // Enter also confirms a choice in an input method. Safari tells that only by the key code.
    if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (command && step) setPosition(position + step);
    else if (command && ["Enter", "Tab"].includes(event.key)) complete(command);
    else if (event.key === "Enter" && hasKeyboard()) submit(event);
    else return;
    event.preventDefault();
  }

  function onPaste(event) {
    // Cells copied from a spreadsheet come as text and also as a picture.
    const { files, types } = event.clipboardData;
    if (!files.length || (types.includes("text/html") && types.includes("text/plain"))) return;
    event.preventDefault();
    uploads.add(files);
  }

  return html`
    <form class="composer" onSubmit=${submit}>
      <${CommandList} names=${commands} current=${command} onPick=${complete} />
      <${Uploads} ...${uploads} />
      <textarea ref=${box} rows="1" aria-label=${t("message")} placeholder=${t("placeholder")} value=${text}
        aria-controls=${command && "commands"} aria-activedescendant=${command && `command-${command}`}
        onInput=${(event) => setText(event.target.value)} onKeyDown=${onKeyDown} onPaste=${onPaste} />
      <div class="composer-bar">
        <${AttachButton} onFiles=${uploads.add} />
        ${isWorking && html`<${Modes} mode=${mode} onChange=${setMode} />`}
        <div class="composer-actions">
          ${isWorking &&
          html`<${Button} class="square" title=${t("stop")} aria-label=${t("stop")} onClick=${oneTap(onStop)}>
            <${Icon} name="stop" />
          <//>`}
          <${Button} type="submit" kind="primary" class="square" title=${t("send")} aria-label=${t("send")}
            disabled=${!isReady}><${Icon} name="send" /><//>
        </div>
      </div>
    </form>
  `;
}
