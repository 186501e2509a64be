"""Everyday searches for the bundled tools. A model wrote them and labelled them."""

from typing import NamedTuple

KINDS = ("English keywords", "English paraphrases", "Chinese", "Other languages")

# The tools of which one should be found, and then a query of each kind. The other languages are Spanish, German,
# French, Japanese, Russian and Korean, two rows each in turn. A dash is a need that no tool meets.
_NEEDS = """
cron_add | set a reminder | wake me at seven | 明天早上七点提醒我吃药 | recuérdame llamar a mamá mañana
cron_add | start a timer | nudge me about the oven shortly | 定个闹钟 | pon una alarma a las seis
cron_list | show reminders | which alerts are coming up | 我有哪些提醒 | zeige meine Erinnerungen
cron_list | list scheduled jobs | see pending alarms | 查看定时任务 | welche Timer laufen gerade
cron_cancel | cancel reminder | call off the wake-up alarm | 取消明天的提醒 | annuler le rappel
cron_cancel | remove a timer | stop nagging me about the bins | 删除闹钟 | supprimer la minuterie
weather_forecast weather_now | weather tomorrow | will I need an umbrella | 明天会下雨吗 | 明日の天気
weather_forecast weather_now | forecast for the weekend | is a storm on its way | 北京天气预报 | 週末は雪が降りますか
weather_now weather_forecast | current temperature | how cold is it | 现在外面多少度 | какая сейчас погода
weather_now weather_forecast | weather right now | should I wear a coat | 今天热不热 | сколько градусов на улице
file_read doc_read | read file | show what notes.md says | 读取文件内容 | 파일 읽기
file_read doc_read | open a text file | display the contents of my diary | 打开购物清单看看 | 텍스트 파일 내용 보여줘
file_write doc_create | write file | store this poem on disk | 把这段话保存到文件 | guardar texto en un archivo
file_write doc_create | save text to a file | put my recipe onto the drive | 新建一个文本文件 | escribir un archivo nuevo
file_list | list files | what does this directory contain | 列出所有文件 | Dateien im Ordner anzeigen
file_list | show folder contents | browse my directories | 看看文件夹里有什么 | welche Dateien gibt es
file_delete | delete file | erase the old draft | 删除文件 | effacer un fichier
file_delete | remove a folder | throw away that directory | 把这个文件夹删掉 | supprimer le dossier vide
file_move | rename file | relocate the draft into another directory | 重命名文件 | ファイル名を変更する
file_move | move file to folder | give the directory a different title | 把文件移动到别的目录 | フォルダを移動
file_search | grep files | which documents mention the plumber | 在文件里搜索关键词 | поиск текста в файлах
file_search | search text in files | locate a phrase across my documents | 查找包含发票的文件 | найти слово в файлах
file_edit doc_edit | edit file | fix a typo in my draft | 修改文件里的一句话 | 파일 내용 수정
file_edit doc_edit | replace text in file | swap this sentence for another | 替换文本 | 문서에서 단어 바꾸기
file_attach | send file to user | view this photo | 把文件发给我 | mira esta foto
file_save | save attachment | keep the photo that I sent | 保存附件 | guardar la imagen adjunta
doc_create | create spreadsheet | prepare a deck for my talk | 做一个PPT | eine Präsentation erstellen
doc_create | make a Word document | draw up a budget workbook | 生成电子表格 | neue Tabelle anlegen
doc_read | read pdf | what does the contract say | 阅读这份文档 | lire un document
doc_read | open excel sheet | look through the budget workbook | 读取表格数据 | ouvrir la présentation
doc_convert | convert to pdf | turn my essay into another format | 转换文档格式 | 文書をPDFに変換
doc_convert | export spreadsheet as csv | transform the workbook's type | 导出为PDF | スライドを書き出す
doc_write_cells | update spreadsheet cell | enter this expense in the budget workbook | 在表格里加一行 | изменить ячейку в таблице
doc_append | append paragraph to document | extend my essay with another section | 在文档末尾添加一段 | добавить слайд в презентацию
web_read browser_open | fetch url | summarise this blog post | 读取网页内容 | 웹페이지 읽기
web_read browser_open | read web page | what does that news site say | 打开这个链接 | 이 링크 열어줘
browser_screenshot | screenshot of website | capture an image of the site | 网页截图 | captura de pantalla de la página
browser_click | click button | tap on accept | 点击按钮 | pulsar el botón
browser_type | fill in form | put my address where it is wanted | 填写表单 | Formular ausfüllen
browser_open web_read | open browser | navigate to the bank's homepage | 用浏览器访问网站 | Webseite besuchen
shell_run shell_start | run command | execute some zsh | 执行命令 | exécuter une commande
shell_run shell_start | run python script | launch this from the console | 运行脚本 | lancer un programme dans le terminal
shell_kill | kill background job | terminate the running process | 停止后台任务 | バックグラウンドのジョブを止める
shell_jobs | list background jobs | which processes are still going | 查看后台任务 | 実行中のジョブ一覧
memory_remember | remember a fact | don't forget that I am allergic to nuts | 记住我对花生过敏 | запомни это
memory_search | search memory | what did we discuss last week | 搜索以前的聊天记录 | найти в прошлых разговорах
memory_forget | forget memory | wipe what you know about my ex | 忘掉这件事 | 기억 삭제
memory_correct | correct a memory | you recalled that incorrectly, amend it | 更正记错的内容 | 잘못된 기억 고치기
diag_loc diag_db diag_log_scan diag_triage | diagnose problem | troubleshoot why you are broken | 诊断系统故障 | diagnosticar qué falla
diag_log_scan diag_loc | check logs for errors | look for failures in the journal | 检查日志里的错误 | buscar errores en el registro
audit_search | audit log | who authorised that action | 查看审计记录 | wer hat was genehmigt
skill_list | list skills | which abilities do you have | 有哪些技能 | installierte Fähigkeiten anzeigen
plugindev_new | create plugin | develop an extension | 写一个新插件 | créer une extension
plugindev_install | install plugin | activate the finished add-on | 安装插件 | installer le module
a2a_ask | ask another agent | consult a different assistant | 问问别的智能体 | 他のAIエージェントに頼む
resident_create | start sub-agent | spawn a permanent helper | 创建一个子代理 | サブエージェントを起動
- | order pizza | I am hungry | 订一张机票 | вызвать такси
- | play music | sing me a song | 打开客厅的灯 | включи музыку
- | stock price | how are my shares doing | 转账给房东 | 피자 주문
- | translate sentence | what is the capital of Peru | 讲个笑话 | 택시 불러줘
- | book a taxi | lock the front door | 播放音乐 | reservar una mesa
- | turn on lights | how many calories has a banana | 叫外卖 | apaga la luz
"""  # noqa: E501


class Query(NamedTuple):
    kind: str
    text: str
    tools: frozenset[str]
    is_held_out: bool  # every other row, so that no query's translation is in the half that tuning may see


QUERIES = [
    Query(kind, text, frozenset(tools.split()) - {"-"}, is_held_out=number % 2 == 1)
    for number, (tools, *texts) in enumerate(line.split(" | ") for line in _NEEDS.strip().splitlines())
    for kind, text in zip(KINDS, texts, strict=True)
]
