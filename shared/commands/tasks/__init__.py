"""The tasks of the commands that belong to no application. A preset in `conf/command` names each."""
