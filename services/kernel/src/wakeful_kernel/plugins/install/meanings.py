"""Each capability in words for whoever is asked to grant it. The pages and the terminal both show these."""

from wakeful_common.messages import Meaning

_MEANINGS = {
    "conversations": Meaning(
        "Read everyone's messages and the assistant's replies, and change or block them",
        "读取每个人的消息和助手的回复，并可修改或拦截",
    ),
    "unsandboxed": Meaning(
        "Run with no protection. This computer cannot fence plugins in, so it could read or change all your files, "
        "passwords and conversations",
        "在没有保护的情况下运行。这台电脑无法隔离插件，它可能读取或修改你的所有文件、密码和对话",
    ),
    "memory": Meaning(
        "Read, add to and delete what the assistant remembers about anyone, past conversations included",
        "读取、添加和删除助手对任何人的记忆，包括过去的对话",
    ),
    "model": Meaning("Ask the AI model, at your cost", "调用 AI 模型，费用由你承担"),
    "workspace": Meaning("Read, change and delete the files in your workspace", "读取、修改和删除你的工作区中的文件"),
    "workspaces": Meaning(
        "Read, change and delete the files in everyone's workspace, and in the shared one",
        "读取、修改和删除每个人的工作区和共享工作区中的文件",
    ),
    "read": Meaning("Read everything in {}", "读取 {} 中的所有内容"),
    "write": Meaning("Read, change and delete everything in {}", "读取、修改和删除 {} 中的所有内容"),
    "env": Meaning("See this computer's setting {}, which may be a password", "查看这台电脑的设置 {}，它可能是密码"),
    "ram": Meaning("Use up to {} MiB of this computer's working memory", "最多使用这台电脑 {} MiB 的内存"),
    "docker": Meaning(
        "Control Docker, which gives it full control of this computer", "控制 Docker，这等于完全控制这台电脑"
    ),
    "listen": Meaning("Let other devices and programs connect to it", "允许其他设备和程序连接到它"),
    "namespaces": Meaning("Put the programs that it runs in sandboxes of their own", "把它运行的程序放进各自的沙箱"),
    "routes": Meaning("Add pages of its own to Wakeful's website", "在 Wakeful 的网站上添加自己的页面"),
    "backends": Meaning(
        "Use or take over services such as web search and the browser, and see what is asked of those that it runs",
        "使用或接管网页搜索、浏览器等服务，并看到发给它所接管服务的请求",
    ),
    "kernel": Meaning(
        "Interrupt whatever the assistant is doing, however urgent", "打断助手正在做的任何事，无论多紧急"
    ),
    "diagnostics": Meaning("Read Wakeful's health checks and its recent log", "读取 Wakeful 的自检结果和最近的日志"),
    "plugins": Meaning("Test and install other plugins, while it is working for you", "在为你工作时测试和安装其他插件"),
}


def meaning_of(capability: str) -> Meaning:
    kind, _, argument = capability.partition(":")
    return Meaning(_MEANINGS[kind].en.format(argument), _MEANINGS[kind].zh.format(argument))
