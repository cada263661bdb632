"""The sentences that advisors and workers store in English, in Chinese. ``{}`` matches a value."""

MESSAGES = {
    # Feeds.
    "No worker is running; this is recorded data.": "处理程序未运行，显示的是已记录的数据。",
    "No worker has given a sign of life for {} s.": "处理程序已 {} 秒无响应。",
    "No row has arrived yet.": "尚未收到数据。",
    "Rows arrive, but none newer than the last.": "有数据到达，但时间没有前进。",
    "Check the logger's clock.": "请检查采集器的时钟。",
    "No row for {} s, and the worker is well.": "已 {} 秒没有数据，处理程序正常。",
    "Rows arrive, and the machine is not boring.": "数据正常，设备未在掘进。",
    "Phase: {}.": "阶段：{}。",
    "Thrust or torque has had no new value in {} minutes of boring.": (
        "掘进中推力或扭矩已 {} 分钟没有变化。"
    ),
    "Check the sensors.": "请检查传感器。",
    # Models.
    "Run `borewise train`.": "请运行 `borewise train`。",
    "Then run `borewise train`.": "然后运行 `borewise train`。",
    "Its loss on later data, {}, beats {}.": "在后续数据上的损失为 {}，优于{}。",
    "Its loss on later data, {}, does not beat {}.": "在后续数据上的损失为 {}，不优于{}。",
    "It gave no usable answer on the test data.": "在测试数据上没有给出可用的结果。",
    "the last mapped class ({})": "最近编录类别（{}）",
    "the last known load ({})": "最近的已知荷载（{}）",
    "no change ({})": "保持不变（{}）",
    "the served model ({})": "在用模型（{}）",
    "{} and the served model ({})": "{}和在用模型（{}）",
    "{} or the served model ({})": "{}或在用模型（{}）",
    # Ground.
    "No ground model yet.": "尚无围岩模型。",
    (
        "It needs bored ground that the geologist has mapped, in two classes or more: add it "
        "with `borewise mapping`, then run `borewise train`."
    ): ("需要至少两个类别的地质编录：用 `borewise mapping` 添加，再运行 `borewise train`。"),
    "The ground model has other classes than the site file.": "围岩模型的类别与工点文件不一致。",
    "No mapping behind the face, and no steady boring with working channels yet.": (
        "掌子面后方没有编录，也还没有有效的稳定段数据。"
    ),
    "The ground responds unlike any that the model has learned from.": (
        "当前掘进响应与模型学过的地层都不同。"
    ),
    "Ground is turning from {} to {} ({}).": "围岩正由 {} 类变为 {} 类（{}）。",
    "Ground is turning from {} to {}.": "围岩正由 {} 类变为 {} 类。",
    "The ground class is off: it needs the channel {} or {}.": (
        "围岩识别未启用：需要通道 {} 或 {}。"
    ),
    "mapping": "地质编录",
    "{} high": "{}偏高",
    "{} low": "{}偏低",
    # Loads.
    "No load model yet.": "尚无荷载模型。",
    "It needs at least {} of these rows in the archive, and does better with a few thousand.": (
        "至少需要 {} 条掘进数据，几千条效果更好。"
    ),
    "The load model is for {} thrust groups, and this machine has {}.": (
        "荷载模型按 {} 个推进分区训练，而本机有 {} 个。"
    ),
    "Waiting for the first loads to be a minute old.": "正在积累第一分钟的荷载数据。",
    "Load intervals need a {} or {} channel in the site file.": (
        "荷载区间需要工点文件中有通道 {} 或 {}。"
    ),
    "{} has stayed above its band: {}, where these settings should give {} to {}.": (
        "{}持续高于区间：{}，按当前参数应为 {} 至 {}。"
    ),
    "{} has stayed below its band: {}, where these settings should give {} to {}.": (
        "{}持续低于区间：{}，按当前参数应为 {} 至 {}。"
    ),
    "What-if needs the advance speed, and torque or thrust.": (
        "参数试算需要推进速度，以及扭矩或推力。"
    ),
    "What-if needs more boring to learn from.": "参数试算需要更多的掘进数据。",
    "What-if needs recent values of {}.": "参数试算需要 {} 的近期数据。",
    "These bands hold for the present ground only.": "这些区间仅适用于当前地层。",
    "Face pressure and settlement are not considered.": "未考虑掌子面压力和沉降。",
    "Recent boring does not show how the loads follow speed.": ("近期数据看不出荷载随速度的变化。"),
    "The site file has no {} limit, so {} does not bound the advance.": (
        "工点文件未给出{}限值，推进速度不受{}约束。"
    ),
    "torque": "扭矩",
    "thrust": "推力",
    # Steering.
    "No steering model yet.": "尚无纠偏模型。",
    (
        "It needs about {} m of boring with guidance and the steering controls logged; then "
        "run `borewise train`."
    ): ("需要约 {} m 带导向和纠偏操作记录的掘进数据，然后运行 `borewise train`。"),
    (
        "The steering model was trained for other controls or another kind of row than the "
        "site file now names."
    ): ("纠偏模型训练时的控制量或数据类型与现在的工点文件不一致。"),
    "Steering advice is off: the site file lacks {}.": "纠偏建议未启用：工点文件缺少 {}。",
    "4 or more thrust groups with group_angles_deg": "至少 4 个推进分区及 group_angles_deg",
    "The machine is stopped or regripping.": "设备停机或正在换步。",
    "Guidance is stale: no recent reading of the head's deviation.": (
        "导向数据过时：近期没有机头偏差读数。"
    ),
    "Guidance is stale: its readings have not changed while the machine advanced.": (
        "导向数据过时：设备在前进，读数却没有变化。"
    ),
    "Guidance has jumped.": "导向读数突变。",
    "Waiting to see whether it is a spike or a correction.": "正在判断是毛刺还是测量修正。",
    "The deviation is beyond what the model knows.": "偏差超出模型的适用范围。",
    "Ask the surveyor for a course.": "请测量人员给出纠偏路线。",
    "A steering control has no reading.": "有一个纠偏控制量没有读数。",
    "The steering controls are outside their range or what the model knows.": (
        "纠偏控制量超出限值或模型的适用范围。"
    ),
    "Direction only: {}.": "仅给出方向：{}。",
    "the log does not show clearly how the {} control turns the machine": (
        "记录中看不清{}控制量对姿态的作用"
    ),
    "in the log the {} control turns the machine the wrong way, so check its sign": (
        "记录中{}控制量的作用方向相反，请检查其正负号"
    ),
    "gripper difference {} mm": "撑靴行程差 {} mm",
    "torque cylinders {} mm": "扭矩油缸 {} mm",
    "left groups {} bar": "左侧分区 {} bar",
    "right groups {} bar": "右侧分区 {} bar",
    "bottom groups {} bar": "下部分区 {} bar",
    "top groups {} bar": "上部分区 {} bar",
    "The {} deviation is {} mm, beyond the {} tolerance of {} mm.": (
        "{}偏差 {} mm，超出{}限 {} mm。"
    ),
    "The {} deviation is {} mm.": "{}偏差 {} mm。",
    "With the steering as it is, the head will cross the {} tolerance of {} mm within {} m.": (
        "若不调整，机头将在 {2} m 内超出{0}限 {1} mm。"
    ),
    "horizontal": "水平",
    "vertical": "垂直",
    "lower": "下",
    "upper": "上",
}
