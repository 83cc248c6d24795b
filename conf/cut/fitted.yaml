# Every annotation box is fitted. To edit them, copy the boxes.yaml that `cut` wrote and name it as cut=FILE.
{}
