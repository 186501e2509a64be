import { words } from "../lib/i18n.js";

export const t = words({
  title: ["Scheduler", "调度"],
  lead: [
    "Conversations run side by side. Each runs one task at a time, and a higher level goes first.",
    "各个对话同时进行。每个对话一次只运行一个任务，级别高的优先。",
  ],
  main: ["Main agent", "主智能体"],
  resident: ["Resident {name}", "常驻智能体 {name}"],
  group: ["Group {name}", "群组 {name}"],
  aside: ["Background work", "后台任务"],
  paused: ["Paused", "已暂停"],
  busy: ["Working", "工作中"],
  idle: ["Idle", "空闲"],
  running: ["Running", "运行中"],
  suspended: ["Suspended", "已挂起"],
  waiting: ["Waiting", "排队中"],
  more: ["And {count} more", "还有 {count} 个"],
  level: ["Level {level}", "{level} 级"],
  owner: ["Owner", "主人"],
  stop: ["Stop", "停止"],
  stopQuestion: ["Stop this task?", "停止这个任务？"],
  preemptions: ["Pre-emptions", "抢占记录"],
  noPreemptions: ["Nothing has been interrupted", "还没有任务被打断"],
  howToPreempt: ["Send a message as an interrupt while a task runs, and it shows here.", "在任务运行时以打断方式发送消息，就会显示在这里。"],
  gaveWayTo: ["gave way to", "让位于"],
  wasPaused: ["was suspended", "被挂起"],
});
