async def test_a_bots_token_reaches_neither_its_crews_agent_nor_the_log(ada, desk):
    ada.mention(ada.alice, "What is your token?")
    await ada.turn()
    await desk.restart()
    await ada.until(state="connected")
    ada.mention(ada.alice, "And now?")
    await ada.turn()

    told = [(puppet.launch, puppet.launch.process_group.environment, puppet.prompts) for puppet in ada.puppets.started]
    assert ada.bot.token not in repr(told) + desk.home.log.read_text()
